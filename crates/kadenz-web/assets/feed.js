// The stream of sections from `kadenz ui`, which is opened again whenever it breaks.

/** @import { Sections } from "./sections.js" */

/** @type {(keyof Sections)[]} */
const SECTIONS = [
  "cluster",
  "overview",
  "tree",
  "graph",
  "wiring",
  "causes",
  "driver",
  "stack",
  "plans",
  "part",
  "drift",
  "comparison",
];
const RETRY_MS = 1000;

export class Feed {
  /** @type {Sections} */
  sections = {};
  /** Whether `kadenz ui` has stopped answering. */
  isLost = false;

  /** @type {EventSource | undefined} */
  #source;
  /** @type {URLSearchParams | undefined} */
  #query;
  #retry = 0;
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    // A browser allows one server only six connections, so a hidden tab gives its own up.
    document.addEventListener("visibilitychange", () => this.#open());
  }

  /**
   * What is known of the same tree stays until it is sent anew.
   * @param {URLSearchParams} query
   */
  follow(query) {
    if (query.toString() === this.#query?.toString()) return;
    if (query.get("tree") !== this.#query?.get("tree")) {
      const { cluster } = this.sections;
      this.sections = cluster ? { cluster } : {};
    }
    this.#query = query;
    this.#open();
  }

  #open() {
    this.#source?.close();
    clearTimeout(this.#retry);
    if (document.hidden) return;

    const source = new EventSource(`events?${this.#query}`);
    this.#source = source;
    for (const name of SECTIONS) {
      source.addEventListener(name, (event) => {
        this.sections[name] = JSON.parse(event.data);
        this.isLost = false;
        this.#onChange();
      });
    }

    source.onerror = () => {
      source.close();
      this.#retry = setTimeout(() => this.#open(), RETRY_MS);
      this.isLost = true;
      this.#onChange();
    };
  }
}
