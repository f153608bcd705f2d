// The API's answers. Only the type checker reads this file.

/** @typedef {null | boolean | number | string | DataList | DataMap} Data */
/** @typedef {Array<Data>} DataList */
/** @typedef {{ [name: string]: Data }} DataMap */

/** @typedef {{ user: string, eauth: string, lacks: Record<string, string | null>, clients: string[] }} User */
/** @typedef {{ backends: string[] } & (User | { user?: undefined })} Session */

/**
 * @typedef {object} Branch
 * @property {string} syndic
 * @property {boolean} connected
 * @property {number} up At any depth, as is `total`.
 * @property {number} total
 * @property {number} own
 * @property {{ id: string, connected: boolean }[]} minions Some of its own.
 * @property {Branch[]} branches Some of `branch_count`.
 * @property {number} branch_count
 * @property {number | null} round_trip_ms
 * @property {number | null} backlog
 * @property {number | null} waiting_keys
 * @property {boolean} exact
 * @property {number} refused
 */
/** @typedef {Branch & { syndics: number, syndics_up: number, all_waiting_keys: number | null, page: number }} Tree */

/** @typedef {{ id: string, connected: boolean, path: string[], grains: DataMap }} Minion */

/**
 * @typedef {object} Job
 * @property {string} jid
 * @property {{ fun: string, args: DataList, kwargs: DataMap }[]} calls
 * @property {Data} tgt
 * @property {string} tgt_type
 * @property {string} user
 * @property {number} minions
 * @property {boolean} running
 */
/** @typedef {"failed" | "missing" | "differs" | "changed" | "succeeded" | "waiting"} Outcome */
/** @typedef {"failed" | "differs" | "changed" | "clean"} Verdict */
/** @typedef {{ verdict: Verdict, fun: string, id: string, name: string } & Record<"comment" | "changes" | "warnings" | "duration", Data>} State */
/** @typedef {{ cut: boolean } & ({ value: Data } | { states: State[], counts: Record<Verdict, number> })} Returned */
/** @typedef {{ outcome: Outcome, retcode?: number, reason?: string, return?: Returned }} Answer */
/** @typedef {Answer & { group: string, count: number, minions: string[] }} Group */

/**
 * @typedef {Record<"total" | "passed" | "failed" | "skipped" | "wave" | "wave_count" | "max_failures", number>
 *   & { rollout: string, name: string | null, fun: string, user: string, status: string, reason: string | null }} Rollout
 */
/**
 * @typedef {{ wave: number, region: string | null, size: number, hold: boolean, phase: string }
 *   & Partial<{ jid: string, passed: number, failed: number, skipped: number, failures: DataMap, offline: DataList }>} Wave
 */
/** @typedef {{ transaction: string, name: string | null, user: string, status: string, reason: string | null, total: number }} Transaction */
/** @typedef {{ count: number, minions: string[] }} Some */

/** @typedef {{ id: string, region: string[], pem: string, finger: string, contested: boolean }} Key */
/** @typedef {{ tag: string, time: string | null, data: Data }} Happening */

/**
 * @typedef {object} Views
 * @property {Tree} tree
 * @property {{ up: number, down: number, page: number, minions: Minion[] }} minions
 * @property {Minion} minion
 * @property {{ jobs: Job[], older: string | null }} jobs
 * @property {Job & { counts: Record<Outcome, number>, groups: Group[], group_count: number, page: number }} job
 * @property {Some & { page: number }} group
 * @property {Answer} return
 * @property {{ all: Rollout[] }} rollouts
 * @property {Rollout & { waves: Wave[], page: number }} rollout
 * @property {{ all: Transaction[] }} transactions
 * @property {Transaction & { holds: Record<string, Some>, notes: DataMap, weaker: DataList,
 *   diffs: (Some & { diff: string })[], diff_count: number, page: number }} transaction
 * @property {{ count: number, page: number, keys: Key[], problems: string[] }} keys
 * @property {{ events: Happening[], cursor: string, skipped: boolean }} events
 * @property {{ records: DataMap[], older: string | null }} audit
 */

export {};
