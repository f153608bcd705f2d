// Line drawings on a grid of 24 by 24.

const SVG = "http://www.w3.org/2000/svg";

const PATHS = {
  map: "M3 9h6v6H3zM15 3h6v6h-6zM15 15h6v6h-6zM9 12h3M15 6h-3v12h3",
  minions: "M3 4h18v7H3zM3 13h18v7H3zM7 7.5h.01M7 16.5h.01",
  run: "m4 6 6 6-6 6M13 18h7",
  jobs: "M12 3a9 9 0 1 0 .01 0zM12 7v5l3 2",
  rollouts: "M3 20h5v-5H3zM9.5 20h5V10h-5zM16 20h5V4h-5z",
  transactions: "M4 8h15l-4-4M20 16H5l4 4",
  keys: "M8 12a4 4 0 1 0 .01 0zM11 13l9-9M16 8l3 3",
  events: "M2 12h4l3-8 6 16 3-8h4",
  audit: "M12 3 4 6v6c0 5 4 8 8 9 4-1 8-4 8-9V6zM9 12l2 2 4-4",
  theme: "M12 3a9 9 0 1 0 .01 0zM12 3v18M12 8l7-1M12 13l9-1M12 18l7-1",
  help: "M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14h8",
  leave: "M10 4H4v16h6M9 12h12l-4-4M21 12l-4 4",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const [drawing, path] = [document.createElementNS(SVG, "svg"), document.createElementNS(SVG, "path")];
  path.setAttribute("d", PATHS[name]);
  drawing.setAttribute("viewBox", "0 0 24 24");
  drawing.setAttribute("aria-hidden", "true");
  drawing.append(path);
  return drawing;
}

export const LOGO = new URL("../icon.svg", import.meta.url).href;
