// @ts-check
/* exported trackWork */

/**
 * Counts work that is neither a timer nor a request: what the browser does for
 * the page on other threads.
 *
 * @returns {{pending: number, messages: number, notJSON: string, parseError: string}}
 */
function trackWork() {
  const WORKER_REPLY = 1000;
  const { setTimeout } = window;
  const work = { pending: 0, messages: 0, notJSON: "", parseError: "" };

  /** @param {Promise<unknown>} promise */
  function hold(promise) {
    const release = () => work.pending--;
    work.pending++;
    promise.then(release, release);
  }

  /** @param {EventTarget} target @param {string[]} types */
  const firstOf = (target, ...types) => new Promise((resolve) => {
    for (const type of types) target.addEventListener(type, resolve, { once: true });
  });

  /**
   * Calls `seen` after each call of the named methods.
   * @param {any} owner Missing where the page is not a secure context.
   * @param {string[]} names
   * @param {(result: any, receiver: any) => void} seen
   */
  function after(owner, names, seen) {
    for (const name of owner ? names : []) {
      owner[name] = new Proxy(owner[name], {
        apply(method, receiver, args) {
          const result = Reflect.apply(method, receiver, args);
          seen(result, receiver);
          return result;
        },
      });
    }
  }

  // Chromium leaves a no-store response on the wire until it is read, so a request
  // whose answer the page ignores would never end.
  window.fetch = new Proxy(fetch, {
    apply: (fetch, receiver, args) => Reflect.apply(fetch, receiver, args).then((/** @type {Response} */ response) => {
      setTimeout(() => response.bodyUsed || response.body?.locked || response.clone().arrayBuffer().catch(() => {}));
      return response;
    }),
  });

  // Bad JSON raises no unhandledrejection event. A host that serves the app for
  // every path also does so for an API that is missing.
  const { json } = Response.prototype;
  Response.prototype.json = function () {
    return json.call(this).catch((error) => {
      if (error?.name === "SyntaxError" && this.ok) {
        work.parseError ||= String(error);
        if (this.headers.get("Content-Type")?.startsWith("text/html")) work.notJSON ||= this.url;
      }
      throw error;
    });
  };

  after(Blob.prototype, ["arrayBuffer", "text"], hold);
  after(Response.prototype, ["blob"], hold);
  after(WebAssembly, ["compile", "compileStreaming", "instantiate", "instantiateStreaming"], hold);
  after(window.SubtleCrypto?.prototype, ["decrypt", "deriveBits", "deriveKey", "digest", "encrypt", "generateKey", "importKey", "sign", "verify"], hold);
  after(window.CacheStorage?.prototype, ["has", "keys", "match", "open"], hold);
  after(window.Cache?.prototype, ["add", "addAll", "keys", "match", "put"], hold);
  after(window.ServiceWorkerContainer?.prototype, ["getRegistration", "getRegistrations", "register"], hold);
  after(window.Scheduler?.prototype, ["postTask"], hold);
  after(IDBFactory.prototype, ["databases"], hold);
  after(IDBFactory.prototype, ["open", "deleteDatabase"], (request) => hold(firstOf(request, "success", "error", "blocked")));
  after(IDBDatabase.prototype, ["transaction"], (transaction) => hold(firstOf(transaction, "complete", "abort")));
  after(FileReader.prototype, ["readAsArrayBuffer", "readAsDataURL", "readAsText"], (_, reader) => hold(firstOf(reader, "loadend")));
  // A worker need not answer. Its requests and its CPU time are followed from outside.
  after(Worker.prototype, ["postMessage"], (_, worker) =>
    hold(Promise.race([firstOf(worker, "message", "error"), new Promise((resolve) => setTimeout(resolve, WORKER_REPLY))])));
  // Schedulers such as React's yield through a message, and change nothing until they finish.
  after(MessagePort.prototype, ["postMessage"], () => work.messages++);
  return work;
}
