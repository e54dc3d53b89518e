// Line icons, on a grid of 24 by 24.

import { shape } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const PATHS = {
  live: "M2.5 12h4l3-7.5 5 15 3-7.5h4",
  people: `${ring(9, 8, 3.5)}M2.5 20c0-8 13-8 13 0M16 4.8c3.5 1 3.5 5.4 0 6.4M18.5 14.5c2 1 3 3 3 5.5`,
  person: `${ring(12, 8.5, 4)}M4.5 20.5c0-8 15-8 15 0`,
  enrol: `${ring(9.5, 8, 3.5)}M3 20c0-8 13-8 13 0M19 7v6M16 10h6`,
  match: "M3.5 8V3.5H8M16 3.5h4.5V8M20.5 16v4.5H16M8 20.5H3.5V16M9 9.5v1M15 9.5v1M8.5 14.5c2 2.2 5 2.2 7 0",
  audit: "M5 3h14v18H5zM8.5 8h7M8.5 12h7M8.5 16h4",
  privacy: "M12 3l7.5 3v6c0 4.5-3.5 7.5-7.5 9-4-1.5-7.5-4.5-7.5-9V6zM9 12l2 2 4-4.5",
  galleries: "M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z",
  keys: `${ring(7.5, 15.5, 4.2)}M10.5 12.5L20 3M16.5 6.5l3 3M13.8 9.2l2 2`,
  out: "M10 4H4.5v16H10M10 12h10M16.5 8.5L20 12l-3.5 3.5",
  search: `${ring(10.5, 10.5, 6.5)}M15.5 15.5l5 5`,
  camera: `M3 7.5h4L9 5h6l2 2.5h4V19H3z${ring(12, 13, 3.2)}`,
  upload: "M4 15v5h16v-5M12 15V4M7.5 8.5L12 4l4.5 4.5",
  download: "M4 15v5h16v-5M12 4v11M7.5 10.5L12 15l4.5-4.5",
  good: "M5 12.5l4.5 4.5L19 7.5",
  bad: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  warn: "M12 3.5L21.5 20h-19zM12 10v4.5M12 17.2v.1",
  add: "M12 5v14M5 12h14",
  suspend: "M9 6v12M15 6v12",
  reinstate: "M8 5.5v13l10.5-6.5z",
  erase: "M4 7h16M9.5 7V4h5v3M6 7l1 13h10l1-13M10 11v5.5M14 11v5.5",
  unlock: "M5 11h14v9.5H5zM8 11V7.5c0-4.8 7-5.2 8-1",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  undo: "M8.5 4.5L4 9l4.5 4.5M4 9h10c8 0 8 10.5 0 10.5h-3",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  back: "M14.5 5.5L8 12l6.5 6.5",
};

export const icon = (name) =>
  shape("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, shape("path", { d: PATHS[name] }));
