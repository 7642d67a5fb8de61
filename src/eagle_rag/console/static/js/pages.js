// The pages, by their name in the address. `detail` draws the page of one item.

import { auditPage } from "./admin/audit.js";
import { feedbackPage } from "./admin/feedback.js";
import { keysPage } from "./admin/keys.js";
import { modelPage } from "./admin/model.js";
import { peoplePage } from "./admin/people.js";
import { usagePage } from "./admin/usage.js";
import { askPage } from "./ask/ask.js";
import { conversationsPage } from "./ask/conversations.js";
import { searchPage } from "./ask/search.js";
import { basesPage } from "./documents/bases.js";
import { documentPage } from "./documents/document.js";
import { documentsPage } from "./documents/list.js";
import { sourcesPage } from "./documents/sources.js";
import { deadLettersPage } from "./operations/dead-letters.js";
import { jobPage } from "./operations/job.js";
import { jobsPage } from "./operations/jobs.js";
import { logsPage } from "./operations/logs.js";
import { notificationsPage } from "./operations/notifications.js";
import { overviewPage } from "./operations/overview.js";
import { pluginsPage } from "./operations/plugins.js";
import { upkeepPage } from "./operations/upkeep.js";

const page = (title, symbol, role, draw, detail) => ({ title, symbol, role, draw, detail });

export const LIBRARY = {
  ask: page("Ask", "ask", "read", askPage),
  search: page("Search", "search", "read", searchPage),
  documents: page("Documents", "document", "read", documentsPage, documentPage),
  sources: page("Sources", "cloud", "read", sourcesPage),
  bases: page("Knowledge bases", "layers", "read", basesPage),
};

export const OPERATIONS = {
  overview: page("Overview", "pulse", "operator", overviewPage),
  jobs: page("Jobs", "list", "read", jobsPage, jobPage),
  "dead-letters": page("Dead letters", "tray", "admin", deadLettersPage),
  notifications: page("Notifications", "bell", "read", notificationsPage),
  logs: page("Logs", "terminal", "operator", logsPage),
  upkeep: page("Upkeep", "wrench", "admin", upkeepPage),
};

export const ADMINISTRATION = {
  model: page("Language model", "spark", "operator", modelPage),
  keys: page("Keys", "key", "operator", keysPage),
  people: page("People", "people", "operator", peoplePage),
  audit: page("Audit", "clock", "admin", auditPage),
  usage: page("Usage", "chart", "read", usagePage),
  feedback: page("Feedback", "like", "admin", feedbackPage),
  plugins: page("Plugins", "plug", "admin", pluginsPage),
};

const conversations = page("Conversations", "ask", "read", conversationsPage);

export const PAGES = new Map(
  Object.entries({ ...LIBRARY, ...OPERATIONS, ...ADMINISTRATION, conversations }),
);
