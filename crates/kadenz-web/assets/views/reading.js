// What the sections of a tree say when they are read together.

/** @import { Cause, Chain, Key, Sections, Tree, TreeNode } from "../sections.js" */
/** @import { Word } from "../widgets.js" */

import { elapsed } from "../time.js";

/**
 * An Instance that holds the tree up, the way to it, and what has been found behind it so far.
 * @typedef {{ chain: Chain, node: TreeNode, found: Cause | undefined, isFault: boolean }} Holdup
 */

export class Reading {
  /**
   * @param {Tree} tree
   * @param {Sections} sections
   */
  constructor(tree, sections) {
    this.tree = tree;
    this.root = tree.nodes[0];
    this.nodes = new Map(tree.nodes.map((node) => [node.key, node]));

    const holdups = tree.chains.flatMap((chain) => {
      const node = this.nodes.get(chain.path.at(-1) ?? "");
      const found = sections.causes?.find((cause) => cause.key === node?.key);
      return node ? [{ chain, node, found, isFault: isIll(node) || Boolean(found?.isFault) }] : [];
    });
    /** @type {Holdup[]} Faults first. */
    this.holdups = holdups.sort((a, b) => Number(b.isFault) - Number(a.isFault));
    this.faults = this.holdups.filter((it) => it.isFault);
    this.isStuck = this.faults.length > 0;
  }

  /** The way to the faults, or if there are none, to all that is being waited for. */
  litPath() {
    const isAll = this.faults.length === this.holdups.length || !this.isStuck;
    const pairs = (/** @type {Key[]} */ path) => path.slice(1).map((key, at) => [path[at], key]);
    const steps = isAll ? this.tree.steps : this.faults.flatMap((it) => pairs(it.chain.path));
    return {
      steps: new Set(steps.map((step) => step.join(" "))),
      nodes: new Set(steps.flat()),
      causes: new Set(isAll ? this.tree.causes : this.faults.map((it) => it.node.key)),
    };
  }

  /** @param {TreeNode} node */
  holdupAt(node) {
    return this.holdups.find((it) => it.node === node);
  }

  /**
   * An Instance still runs while its pods crash, which deserves a stronger word.
   * @param {TreeNode} node
   * @returns {Word}
   */
  word(node) {
    const isHeld = this.faults.some((it) => it.chain.path.includes(node.key));
    return node.state === "running" && isHeld ? "stuck" : node.state;
  }

  /**
   * One line on what it is doing.
   * @param {TreeNode} node
   */
  line(node) {
    const holdup = this.holdupAt(node);
    return (holdup?.isFault && holdup.found?.findings[0]) || node.detail || node.step || "";
  }

  /**
   * How many of the Instances beneath it are ready.
   * @param {TreeNode} node
   */
  tally(node) {
    const beneath = new Set(node.children);
    for (const key of beneath) {
      for (const child of this.nodes.get(key)?.children ?? []) beneath.add(child);
    }
    const ready = [...beneath].filter((key) => this.nodes.get(key)?.state === "ready");
    return { beneath, text: `${ready.length}/${beneath.size} parts ready` };
  }
}

/** @param {TreeNode} node */
function isIll(node) {
  return ["failed", "unhealthy", "missing"].includes(node.state);
}

/**
 * How long its last run took, or has taken so far.
 * @param {TreeNode} node
 */
export function timeOf(node) {
  if (node.state === "unhealthy" || node.state === "removing") return elapsed(node.waitingSince);
  return node.state === "suspended" ? "" : elapsed(node.startedAt, node.finishedAt);
}
