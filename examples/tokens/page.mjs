// @ts-check
// Shows the answer that the page's address names. The page stores nothing: after a
// reload it reads the stream from its start, and goes on live.

/** @typedef {{state: string, output?: string, link?: string}} Job */

const answer = /** @type {HTMLElement} */ (document.getElementById("answer"));
const state = /** @type {HTMLElement} */ (document.getElementById("state"));

/**
 * Shows a stream, and says whether it reached the end. An EventSource resumes by
 * itself after a broken connection, but gives up when its link expires.
 * @param {string} link
 * @returns {Promise<boolean>}
 */
function show(link) {
  // A job's output is bytes, so events carry base64, and one may end inside a character.
  const decoder = new TextDecoder();
  const source = new EventSource(`${link}&offset=-1&live=sse`);
  answer.replaceChildren();
  source.addEventListener("data", ({ data }) => {
    const bytes = Uint8Array.from(atob(data), (char) => char.charCodeAt(0));
    answer.append(decoder.decode(bytes, { stream: true }));
  });
  return new Promise((resolve) => {
    source.addEventListener("control", ({ data }) => {
      if (!JSON.parse(data).streamClosed) return;
      source.close();
      resolve(true);
    });
    source.addEventListener("error", () => {
      if (source.readyState === EventSource.CLOSED) resolve(false);
    });
  });
}

/** Follows the job to its end. A job that is retried starts a new stream. */
async function follow() {
  for (let shown; ; await new Promise((resolve) => setTimeout(resolve, 250))) {
    const reply = await fetch(`/job${location.search}`).catch(() => null);
    if (reply?.status === 404) return reply.text();
    if (!reply?.ok) {
      state.textContent = "Reconnecting…";
      continue;
    }
    /** @type {Job} */
    const job = await reply.json();
    if (job.link && job.output !== shown) {
      state.textContent = "Writing…";
      shown = (await show(job.link)) ? job.output : undefined;
    } else if (["done", "failed", "cancelled"].includes(job.state)) {
      return job.state === "done" ? "Done." : "The job did not finish.";
    } else {
      state.textContent = "Waiting for a worker…";
    }
  }
}

if (new URLSearchParams(location.search).has("id")) state.textContent = await follow();
