// @ts-check
// A cache for Next.js 16 that all workers in one container share.
//
// Next keeps its cache and its record of revalidated tags in each process's
// memory. This handler keeps both in files beside the build, so revalidatePath,
// revalidateTag, updateTag and res.revalidate reach every worker before they
// return. It leans on two of Next's own modules, so test it when you upgrade.
const { createHash, randomUUID } = require("node:crypto");
const fs = require("node:fs");
const { join } = require("node:path");
const { deserialize, serialize } = require("node:v8");
const { default: FileSystemCache } = require("next/dist/server/lib/incremental-cache/file-system-cache");
const { tagsManifest } = require("next/dist/server/lib/incremental-cache/tags-manifest.external");

/** @typedef {InstanceType<typeof FileSystemCache>} Builtin */

/** Every worker's revalidations, one JSON line each, in the order they happened. */
class TagLog {
  #fd;
  #offset = 0;

  /** @param {string} dir */
  constructor(dir) {
    fs.mkdirSync(dir, { recursive: true });
    this.#fd = fs.openSync(join(dir, "tags.jsonl"), "a+");
  }

  /** Applies the lines that this process has not seen. With none, it costs one fstat. */
  catchUp() {
    const unread = Buffer.alloc(fs.fstatSync(this.#fd).size - this.#offset);
    if (unread.length === 0) return;
    fs.readSync(this.#fd, unread, 0, unread.length, this.#offset);
    const end = unread.lastIndexOf("\n") + 1;
    this.#offset += end;
    for (const line of unread.toString("utf8", 0, end).split("\n").slice(0, -1)) {
      const [tag, times] = JSON.parse(line);
      tagsManifest.set(tag, times);
    }
  }

  /** @param {string[]} tags */
  publish(tags) {
    fs.appendFileSync(this.#fd, tags.map((tag) => `${JSON.stringify([tag, tagsManifest.get(tag)])}\n`).join(""));
  }
}

/** @type {TagLog | undefined} */
let log;

module.exports = class SharedCache extends FileSystemCache {
  #dir;
  #log;

  /** @param {ConstructorParameters<typeof FileSystemCache>[0]} context */
  constructor(context) {
    // Next's own cache is left to read the pages that the build made.
    super({ ...context, flushToDisk: false });
    this.#dir = join(context.serverDistDir, "shared-cache");
    this.#log = log ??= new TagLog(this.#dir);
    // Next makes a handler for each request, so "use cache" sees the tags too.
    this.#log.catchUp();
  }

  /** @param {string} key */
  #file(key) {
    return join(/* turbopackIgnore: true */ this.#dir, createHash("sha256").update(key).digest("hex"));
  }

  /** @type {Builtin["get"]} */
  async get(key, context) {
    this.#log.catchUp();
    try {
      return deserialize(await fs.promises.readFile(/* turbopackIgnore: true */ this.#file(key)));
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "ENOENT") throw error;
      return super.get(key, context);
    }
  }

  /** @type {Builtin["set"]} */
  async set(key, value, context) {
    const entry = {
      value,
      lastModified: performance.timeOrigin + performance.now(), // the clock that Next compares it with
      cacheControl: "cacheControl" in context ? context.cacheControl : undefined,
    };
    // A rename keeps other workers from reading half an entry.
    const draft = join(this.#dir, `${randomUUID()}.tmp`);
    await fs.promises.writeFile(draft, serialize(entry));
    await fs.promises.rename(draft, this.#file(key));
  }

  /** @type {Builtin["revalidateTag"]} */
  async revalidateTag(tags, durations) {
    this.#log.catchUp();
    await super.revalidateTag(tags, durations);
    this.#log.publish([tags].flat());
  }
};
