from email.message import EmailMessage

from tests import samples
from tests.parsing.office_samples import saved_as
from tests.parsing.reading import read, read_text


def message(subject, *attachments):
    mail = EmailMessage()
    mail["Subject"], mail["From"] = subject, "Zoë <zoe@example.org>"
    mail["Date"] = "Sun, 09 Mar 2031 14:30:00 +0100"
    mail.set_content(f"About {subject}.", charset="latin-1")
    mail.add_alternative(f"<p>About <b>{subject}</b>.</p>", "html")
    for each in attachments:
        if isinstance(each, EmailMessage):
            mail.add_attachment(each)
        else:
            mail.add_attachment(
                each.read_bytes(), "application", "octet-stream", filename=each.name
            )
    return mail


def test_a_mail_is_read_once_with_its_attachments(tmp_path):
    typed = samples.pdf(tmp_path / "terms.pdf", ["Front", "Pay within a month."])
    scanned = samples.scan(tmp_path / "receipt.pdf", ["Received with thanks, forty lanterns."])
    locked = samples.pdf(tmp_path / "wages.pdf", ["Private"], password="x")
    mail = message("crème", typed, scanned, locked, message("wicks"))
    found = read_text(tmp_path, "saved", mail.as_bytes())
    assert found.passages[0].text == (
        "crème\n\nFrom: Zoë <zoe@example.org>\nDate: 2031-03-09 14:30+01:00\n\nAbout crème."
    )
    assert found.holding("Pay within").section == "terms.pdf > page 2"
    assert found.holding("forty lanterns").section == "receipt.pdf > page 1"
    assert found.holding("About wicks").section == "message.eml > wicks"
    assert {passage.page for passage in found.passages} == {None}
    (problem,) = found.problems
    assert problem.part == "wages.pdf" and "password" in problem.reason


def test_attachments_past_the_depth_limit_are_reported(tmp_path):
    path = tmp_path / "a.eml"
    path.write_bytes(message("one", message("two", message("three"))).as_bytes())
    found = read(path, limits={"attachment_depth": 1})
    assert "About two" in found.text and "About three" not in found.text
    assert "attachment_depth" in found.problems[0].reason


def test_each_message_of_a_mailbox_is_a_section(tmp_path):
    box = "".join(f"From zoe Sun Mar  9 14:30:00 2031\n{message(n)}\n" for n in ("oil", "gas"))
    assert [p.section for p in read_text(tmp_path, "inbox", box).passages] == ["oil", "gas"]


def test_outlook(tmp_path):
    found = read(saved_as("msg", tmp_path))
    body = found.holding("Forty lanterns are ready.")
    assert body.section == "Lantern order" and "Date: 2031-03-09 14:30" in body.text
    assert found.holding("| Tall | 25 |").section == "sizes.csv"
