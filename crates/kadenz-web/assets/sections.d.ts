// What the server sends. Each type mirrors a module of `src/views`.

/** An Instance, as `namespace/name`. */
export type Key = string;
/** RFC 3339. */
export type Time = string;
export type Outcome<T> = { ok: T } | { error: string };
export type Hint = ({ words: string } | { command: string })[];

export type State =
  | "pending"
  | "running"
  | "ready"
  | "unhealthy"
  | "failed"
  | "suspended"
  | "removing"
  | "removed"
  | "missing"
  | "unknown";

/** A section is absent until it has arrived. */
export interface Sections {
  cluster?: Cluster;
  overview?: { rows: Row[]; firstCommand: string };
  tree?: Tree | { lacking: "unknown" | "forbidden" | "absent" };
  graph?: Graph | null;
  /** The outputs that pass along a link, by its key. */
  wiring?: Record<string, string[]>;
  causes?: Cause[];
  driver?: { isAbsent: boolean };
  stack?: Stack | null;
  plans?: Plans | null;
  part?: Part | null;
  /** It has no result while the part's last plan has not completed. */
  drift?: { key: Key; result: Outcome<{ objects: ObjectDiff[]; gaps: string[] }> | null } | null;
  comparison?: { from: number; to: number; result: Outcome<Comparison> };
}

export interface Cluster {
  context: string;
  namespace: string;
  isLoading: boolean;
  lost: string | null;
  isUnwatched: boolean;
  /** The namespaces that are shown, if this user may not list all at once. */
  readable: string[] | null;
  hidesStacks: boolean;
}

export type Standing = "troubled" | "working" | "approval" | "drifted" | "suspended" | "ready";

export interface Row {
  key: Key;
  standing: Standing;
  state: State;
  package: string;
  summary: string;
  counts: Partial<Record<State, number>>;
  parts: string;
  isDrifted: boolean;
  isShared: boolean;
  stack: StackBrief | null;
  since: Time | null;
}

export interface Tree {
  /** The root first, and each parent before its children. */
  nodes: [TreeNode, ...TreeNode[]];
  chains: Chain[];
  causes: Key[];
  /** On the way to any cause, the first of each pair waits for the second. */
  steps: [Key, Key][];
  criticalPath: Key[];
  history: Revision[];
  parent: Key | null;
  resume: string;
  repair: string | null;
}

export interface TreeNode {
  key: Key;
  title: string;
  label: string;
  exists: boolean;
  state: State;
  package: string;
  detail: string;
  step: string | null;
  drift: string | null;
  isShared: boolean;
  users: Key[];
  parent: Key | null;
  children: Key[];
  needs: Key[];
  startedAt: Time | null;
  finishedAt: Time | null;
  waitingSince: Time | null;
}

export interface Chain {
  path: Key[];
  lead: string;
}

export interface Cause {
  key: Key;
  isFault: boolean;
  findings: string[];
  more: number;
  hints: Hint[];
  errors: string[];
}

export interface Graph {
  width: number;
  height: number;
  tiles: Tile[];
  edges: Edge[];
}

export interface Rectangle {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Tile extends Rectangle {
  shape: "part" | "frame" | "folded" | "closed" | "group";
  key: Key;
  label: string;
  bundle: Key | null;
}

export interface Edge {
  points: [number, number][];
  links: { key: string; from: Key; to: Key }[];
}

export interface Revision {
  revision: number;
  outcome: "complete" | "failed" | "superseded" | "running";
  acceptedAt: Time | null;
  version: string;
  appVersion: string;
  plan: string;
  changed: string[];
  rollbackTo: number;
  only: string[];
  source: string | null;
  rollback: string;
}

export interface Change {
  part: string;
  before: string | null;
  after: string | null;
}

export interface Comparison {
  parts: Change[];
  values: (Change & { key: string })[];
}

export interface StackBrief {
  sync: "synced" | "working" | "approval" | "suspended" | "blocked" | "failing";
  source: string;
  applied: string;
}

export interface Stack extends StackBrief {
  follows: string;
  path: string;
  environment: string;
  fetched: string;
  summary: string;
  hint: string | null;
  command: string;
  pending: Pending | null;
}

export interface Pending {
  revision: string;
  summary: string;
  objects: (ObjectDiff & { message: string })[];
  warnings: string[];
  command: string;
}

export interface ObjectDiff {
  title: string;
  action: string;
  /** Null if it is withheld. */
  diff: string | null;
}

export interface Plans {
  key: Key;
  plans: Stage[];
  waits: { object: string | null; reason: string; isError: boolean; since: Time | null }[];
}

/** A plan, a phase or a step. */
export interface Stage {
  name: string;
  progress: "complete" | "running" | "retrying" | "failed" | "pending";
  message: string;
  startedAt: Time | null;
  within: Stage[];
}

export interface Part {
  key: Key;
  objects: Outcome<ObjectHealth[]>;
  events: PartEvent[];
  logs: Log[];
  values: Outcome<{ key: string; value: string; origin: string }[]>;
  outputs: [string, string][];
  notes: string;
  isWithheld: boolean;
  errors: string[];
}

export interface ObjectHealth {
  kind: string;
  name: string;
  namespace: string;
  verdict: "ready" | "waiting" | "failed";
  reason: string;
  rule: string;
  command: string;
}

export interface PartEvent {
  object: string;
  isWarning: boolean;
  reason: string;
  /** Null if it is withheld. */
  message: string | null;
  count: number;
  lastSeen: Time | null;
}

export interface Log {
  pod: string;
  container: string;
  isPrevious: boolean;
  /** Null if they are withheld. */
  lines: Outcome<string> | null;
  command: string;
}
