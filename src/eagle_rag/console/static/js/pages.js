// The pages, by their name in the address. `detail` draws the page of one item.

import { askPage } from "./ask/ask.js";
import { searchPage } from "./ask/search.js";
import { basesPage } from "./documents/bases.js";
import { documentPage } from "./documents/document.js";
import { documentsPage } from "./documents/list.js";
import { deadLettersPage } from "./operations/dead-letters.js";
import { jobPage } from "./operations/job.js";
import { jobsPage } from "./operations/jobs.js";
import { keysPage } from "./operations/keys.js";
import { logsPage } from "./operations/logs.js";
import { notificationsPage } from "./operations/notifications.js";
import { overviewPage } from "./operations/overview.js";
import { pluginsPage } from "./operations/plugins.js";

export const LIBRARY = {
  ask: { title: "Ask", symbol: "ask", role: "read", draw: askPage },
  search: { title: "Search", symbol: "search", role: "read", draw: searchPage },
  documents: {
    title: "Documents",
    symbol: "document",
    role: "read",
    draw: documentsPage,
    detail: documentPage,
  },
  bases: { title: "Knowledge bases", symbol: "layers", role: "read", draw: basesPage },
};

export const OPERATIONS = {
  overview: { title: "Overview", symbol: "pulse", role: "operator", draw: overviewPage },
  jobs: { title: "Jobs", symbol: "list", role: "read", draw: jobsPage, detail: jobPage },
  "dead-letters": { title: "Dead letters", symbol: "tray", role: "admin", draw: deadLettersPage },
  notifications: { title: "Notifications", symbol: "bell", role: "read", draw: notificationsPage },
  logs: { title: "Logs", symbol: "terminal", role: "operator", draw: logsPage },
  plugins: { title: "Plugins", symbol: "plug", role: "admin", draw: pluginsPage },
  keys: { title: "Keys", symbol: "key", role: "operator", draw: keysPage },
};
