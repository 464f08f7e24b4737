// @ts-check
// The job: it stands in for a language model. The question comes on standard
// input, and brim makes a durable stream of what goes to standard output.
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const answer = `You asked: ${await text(process.stdin)}

I am no model, but my words travel as a model’s would. A worker runs me as a job, and the hub puts each word on disk \
before you see it. Reload the page, or open its address in another tab: I carry on, and you miss nothing.`;

for (const token of answer.split(/(?=\s)/)) {
  process.stdout.write(token);
  await sleep(80);
}
