// Light or dark: as the system has it, until the user chooses.

const KEY = "kadenz-theme";

export function restoreTheme() {
  const chosen = localStorage.getItem(KEY);
  if (chosen) document.documentElement.dataset.theme = chosen;
}

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = next;
  if (next === system) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, next);
}
