// Line icons on a grid of 24.

import { svg } from "../core/dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const PATHS = {
  ask: "M5 4h14a2 2 0 0 1 2 2v9a2 2 0 0 1-2 2h-8l-5 4v-4H5a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2zM8 9h8M8 12.5h5",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  document: "M7 3h7l5 5v11a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2zM14 3v5h5M9 13h6M9 17h4",
  folder: "M3 7a2 2 0 0 1 2-2h4l2 2.5h8a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z",
  layers: "M12 3 3 8l9 5 9-5zM3 12.5l9 5 9-5M3 16.5l9 5 9-5",
  pulse: "M3 12h4l2.5-7 5 14 2.5-7h4",
  list: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  tray: "M3 13l3-8h12l3 8v4a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2zM3 13h5l1.5 2.5h5L16 13h5",
  terminal: "M5 7l5 5-5 5M12 18h7",
  bell: "M6 16v-6a6 6 0 0 1 12 0v6l1.5 2h-15zM10.5 21h3",
  plug: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  key: "M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM11.2 12.3 20 3.5M16.5 7l3 3",
  upload: "M12 15V4M7.5 8.5 12 4l4.5 4.5M4 15v3a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-3",
  download: "M12 4v11M7.5 10.5 12 15l4.5-4.5M4 15v3a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-3",
  globe: `${RING}M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18z`,
  tag: "M4 4h7.5l9 9-7.5 7.5-9-9zM8.5 8.5h.01",
  trash: "M4 7h16M9.5 7V4h5v3M6.5 7l1 13h9l1-13",
  filter: "M4 7h16M7 12h10M10 17h4",
  retry: "M20 12a8 8 0 1 1-2.6-5.9L20 8.5M20 4v4.5h-4.5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  left: "M14.5 6l-6 6 6 6",
  right: "M9.5 6l6 6-6 6",
  up: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6 6 18",
  menu: "M4 7h16M4 12h16M4 17h16",
  zoom: "M14 4h6v6M10 20H4v-6M20 4l-6 6M4 20l6-6",
  theme: `${RING}M12 3v18M12 8l4.5-3.5M12 13l8-6M12 18l9-6.5`,
  leave: "M10 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h4M10 12h10M16 8l4 4-4 4",
  cloud: "M7 18a4 4 0 0 1-.6-7.95 6 6 0 0 1 11.6 1A3.5 3.5 0 0 1 17.5 18z",
  people:
    "M9 5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM3 20a6 5 0 0 1 12 0M16 5.5a3.2 3.2 0 0 1 0 6M18 15.5a5 5 0 0 1 3 4.5",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  clock: `${RING}M12 7v5l3 2`,
  chart: "M5 20v-8M12 20V4M19 20V9",
  wrench: "M14 4a5 5 0 0 0-4 7l-6 6 3 3 6-6a5 5 0 0 0 7-5l-3 2-3-3 2-3.5z",
  spark: "M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  like: "M4 11h4v9H4zM8 11l4-7c2 0 2.5 2 1.5 6H20l-2 10H8",
  dislike: "M4 13h4V4H4zM8 13l4 7c2 0 2.5-2 1.5-6H20L18 4H8",
  pen: "M4 20l1-4L16 5l3 3L8 19z",
  good: `${RING}M8 12.5l2.8 2.7L16 9.5`,
  info: `${RING}M12 11v5M12 8h.01`,
  warn: "M12 4 2.5 20h19zM12 10v4.5M12 17.3h.01",
  bad: `${RING}M12 7.5V13M12 16.3h.01`,
};

export function icon(name) {
  const attributes = { viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg.icon", attributes, svg("path", { d: PATHS[name] }));
}
