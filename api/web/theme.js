// The theme is the system's until someone switches it, and again when they switch back.

const SYSTEM_IS_DARK = matchMedia("(prefers-color-scheme: dark)");

export function restoreTheme() {
  try {
    document.documentElement.dataset.theme = localStorage.getItem("sylvite-theme") ?? "";
  } catch {
    // A browser that stores nothing has the system's.
  }
}

export function switchTheme() {
  const [{ dataset }, other] = [document.documentElement, SYSTEM_IS_DARK.matches ? "light" : "dark"];
  dataset.theme = dataset.theme === other ? "" : other;
  try {
    localStorage.setItem("sylvite-theme", dataset.theme);
  } catch {
    // It then lasts as long as the page.
  }
}
