"""A small library of ordinary documents, and two firms' reports."""

HANDBOOK = """# Staff handbook

## Holidays
Employees get 25 days of paid vacation per year. Requests go to your line manager.

## Working hours
The office opens at nine and doors shut at 18:30. Staff may work from home on Mondays and Fridays.

## Expenses
Train tickets are refunded in second class only. Receipts must be handed in within 30 days.

## Equipment
The deposit is forty crowns per marquee. Laptops are replaced every three years.
The maximum load of the crane is 12 tonnes.
"""

KETTLE = """# Kettle manual

## Warranty
Keep your receipt. Acme Inc. gives a warranty of 2.5 years. The kettle is made in Portugal.

## Prices

| Model | Capacity | Price |
|---|---|---|
| Mini | 0.8 l | 25 € |
| Grande | 1.7 l | 40 € |
"""

CONTRACT = """7.1 The carrier loads the goods, as clause 7.2 requires.

7.2 The customer insures the goods.

7.3 Disputes go to arbitration.
"""

TEAM = "Person,Team,Phone\nFlo Marsh,Legal,0101\nAnn Reyes,Sales,0102\nBo Lind,Sales,0103\n"
PARTS = "Part,Name,Torque (Nm)\nXK-4471,Flange bolt,42\nXK-4472,Hub nut,95\n"
ORDERS = "Order,Region,Amount\n" + "".join(
    f"A-{1000 + n},{('North', 'South')[n % 2]},{n * 7 % 900}\n" for n in range(600)
)


def sheet(model, hours, notes):
    rows = f"| Property | Value |\n|---|---|\n| Weight | {hours / 8} kg |\n"
    rows += f"| Battery life | {hours} hours |"
    return f"# Voltix {model} Scanner\n\n## Specifications\n\n{rows}\n\nThe {model} has {notes}"


FAQ = """# Shop FAQ

## How do I reset my password?
1. Open the login page.
2. Follow the link in the email.

## Is zlib thread-safe?
Yes, it is.
"""
SHOP = {
    "plain.md": sheet("X200", 8, "no radio."),
    "pro.md": sheet("X200 Pro", 14, "a radio. The warranty is 3 years."),
    "faq.md": FAQ,
    "desks.csv": "Product,Price,Stock\nDesk 120 cm,£399,18\nErgo office chair,£89,140\n",
}
OFFICE = {
    "handbook.md": HANDBOOK,
    "kettle.md": KETTLE,
    "contract.txt": CONTRACT,
    "team.csv": TEAM,
    "parts.csv": PARTS,
    "orders.csv": ORDERS,
}


def report(firm, year, sales, staff):
    return f"""# {firm}, Inc. Annual Report {year}

{firm}, Inc. Annual report for the fiscal year ended December 31, {year}.

## Our people
As of December 31, {year}, we had {staff} employees. We compete with Globex in most markets.

## Statement of income

(In millions, except per share data)

| | {year} | {year - 1} |
|---|---|---|
| Total net sales | ${sales:,} | ${sales - 150:,} |
| Research and development | $310 | $290 |
| Other income, net | $12 | $9 |
| Diluted earnings per share | $4.20 | $3.85 |

Research and development is expensed as it is incurred.

## Europe

| (In millions) | {year} | {year - 1} |
|---|---|---|
| Net sales | $700 | $650 |
"""


REPORTS = {
    "a.md": report("Northwind Traders", 2021, 5210, "8,400"),
    "b.md": report("Northwind Traders", 2018, 4020, "6,100"),
    "c.md": report("Fabrikam", 2021, 9730, "15,250"),
}
