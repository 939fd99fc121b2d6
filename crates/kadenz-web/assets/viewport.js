// Pan and zoom of the graph. It fits the window by itself until the user moves it.

/** @import { Rectangle } from "./sections.js" */

const MARGIN = 24;
/** The legend and the buttons lie here. */
const FOOT = 52;
const [SMALLEST, LARGEST] = [0.08, 2];
/** A graph that fits only below this scale is shown in part, since nothing could be read. */
const LEGIBLE = 0.34;
/** If some part of it matters most, that is then shown at this scale. */
const CLOSE_UP = 0.55;
/** Below this scale, a part shows only its name and state, in larger type. */
const FAR = 0.62;
const STEP = 1.25;
/** A pointer that moves further than this drags, and does not click. */
const SLOP = 4;

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

class Viewport {
  #x = 0;
  #y = 0;
  #scale = 1;
  #floor = LEGIBLE;
  #isMoved = false;
  #subject = "";
  #size = { width: 1, height: 1 };
  /** @type {Rectangle | undefined} */
  #focus;
  /** What was last brought into sight. */
  #revealed = "";
  /** @type {Map<number, { x: number, y: number }>} */
  #pointers = new Map();
  #dragged = 0;

  /** For the element that holds the scene. */
  handlers = {
    onwheel: (/** @type {WheelEvent} */ event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === 0 ? 1 : 16) * (event.ctrlKey ? 5 : 1);
      this.#zoomAt(Math.exp(-clamp(pixels, -200, 200) / 500), event.clientX, event.clientY);
    },
    onpointerdown: (/** @type {PointerEvent} */ event) => {
      if (event.button !== 0) return;
      this.#pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
      this.#dragged = 0;
    },
    onpointermove: (/** @type {PointerEvent} */ event) => this.#drag(event),
    onpointerup: (/** @type {PointerEvent} */ event) => this.#pointers.delete(event.pointerId),
    onpointercancel: (/** @type {PointerEvent} */ event) => this.#pointers.delete(event.pointerId),
    ondragstart: (/** @type {DragEvent} */ event) => event.preventDefault(),
  };

  /**
   * @param {string} subject Another one starts afresh.
   * @param {{ width: number, height: number }} size
   * @param {Rectangle | undefined} focus What to keep in sight.
   */
  show(subject, size, focus) {
    if (subject !== this.#subject) [this.#isMoved, this.#floor] = [false, LEGIBLE];
    [this.#subject, this.#size, this.#focus] = [subject, size, focus];
  }

  /** To be called once the document holds the scene. */
  settle() {
    const frame = this.#frame();
    if (!frame) return;

    const focus = JSON.stringify(this.#focus ?? "");
    if (!this.#isMoved) this.#fitInto(frame);
    else if (this.#focus && focus !== this.#revealed) this.reveal(this.#focus);
    this.#revealed = focus;
    this.#apply();
  }

  /** Shows all of the graph, however small that makes it. */
  fit() {
    [this.#isMoved, this.#floor] = [false, SMALLEST];
    this.settle();
  }

  /** @param {number} steps */
  zoom(steps) {
    const frame = this.#frame();
    if (frame) this.#zoomAt(STEP ** steps, frame.x + frame.width / 2, frame.y + frame.height / 2);
  }

  /**
   * Pans as little as brings this into sight.
   * @param {Rectangle} area
   */
  reveal({ x, y, width, height }) {
    const frame = this.#frame();
    if (!frame) return;

    const scale = this.#scale;
    const [right, bottom] = [frame.width - MARGIN, frame.height - FOOT];
    const left = Math.max(MARGIN - x * scale, Math.min(this.#x, right - (x + width) * scale));
    const top = Math.max(MARGIN - y * scale, Math.min(this.#y, bottom - (y + height) * scale));
    this.#isMoved ||= Math.abs(left - this.#x) + Math.abs(top - this.#y) > 1;
    [this.#x, this.#y] = [left, top];
    this.#apply();
  }

  #frame() {
    return document.querySelector(".canvas")?.getBoundingClientRect();
  }

  /** @param {DOMRect} frame */
  #fitInto(frame) {
    const { width, height } = this.#size;
    const [wide, high] = [frame.width - 2 * MARGIN, frame.height - MARGIN - FOOT];
    const fitting = Math.min(wide / width, high / height, 1.15);
    const scale = fitting < this.#floor && this.#focus ? CLOSE_UP : Math.max(fitting, this.#floor);
    const focus = this.#focus ?? { x: 0, y: 0, width: 0, height: 0 };

    const place = (/** @type {[number, number, number]} */ [room, length, middle]) => {
      const spare = room - length * scale;
      return MARGIN + (spare >= 0 ? spare / 2 : clamp(room / 2 - middle * scale, spare, 0));
    };
    this.#scale = scale;
    this.#x = place([wide, width, focus.x + focus.width / 2]);
    this.#y = place([high, height, focus.y + focus.height / 2]);
  }

  /**
   * Keeps this point of the window where it is.
   * @param {number} factor
   * @param {number} clientX
   * @param {number} clientY
   */
  #zoomAt(factor, clientX, clientY) {
    const frame = this.#frame();
    if (!frame) return;

    const scale = clamp(this.#scale * factor, SMALLEST, LARGEST);
    const [x, y] = [clientX - frame.x, clientY - frame.y];
    this.#x = x - ((x - this.#x) * scale) / this.#scale;
    this.#y = y - ((y - this.#y) * scale) / this.#scale;
    [this.#scale, this.#isMoved] = [scale, true];
    this.#apply();
  }

  /** @param {PointerEvent} event */
  #drag(event) {
    if (event.buttons === 0) this.#pointers.delete(event.pointerId);
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;

    const now = { x: event.clientX, y: event.clientY };
    this.#pointers.set(event.pointerId, now);
    this.#dragged += Math.hypot(now.x - last.x, now.y - last.y);
    if (this.#dragged < SLOP) return;

    // With the capture, the click that ends a drag goes to the canvas, and not to a part.
    /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
    const other = [...this.#pointers.values()].find((point) => point !== now);
    if (other) {
      const [before, after] = [last, now].map((it) => Math.hypot(it.x - other.x, it.y - other.y));
      this.#zoomAt(after && before ? after / before : 1, other.x, other.y);
    } else {
      [this.#x, this.#y, this.#isMoved] = [
        this.#x + now.x - last.x,
        this.#y + now.y - last.y,
        true,
      ];
      this.#apply();
    }
  }

  #apply() {
    const scene = /** @type {HTMLElement | null} */ (document.querySelector(".scene"));
    const shift = `translate(${Math.round(this.#x)}px, ${Math.round(this.#y)}px)`;
    scene?.style.setProperty("transform", `${shift} scale(${this.#scale})`);
    scene?.toggleAttribute("data-far", this.#scale < FAR);
  }
}

export const viewport = new Viewport();
