// @ts-check
// The usual Puppeteer loop: one browser and profile, a new page for each URL, networkidle0.
// Usage: node puppeteer.js BROWSER CONCURRENCY LIST. It prints a line of JSON for each page.
import { readFileSync } from "node:fs";
import puppeteer from "puppeteer-core";

const [executablePath, concurrency, list] = process.argv.slice(2);
const urls = readFileSync(list, "utf8").trim().split("\n").values();
const browser = await puppeteer.launch({
  executablePath,
  headless: "shell",
  args: ["--disable-gpu", "--disable-component-update", ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])],
});

await Promise.all(Array.from({ length: Number(concurrency) }, async () => {
  for (const url of urls) {
    const page = await browser.newPage();
    await page.goto(url, { waitUntil: "networkidle0" });
    console.log(JSON.stringify({ url, html: await page.content() }));
    await page.close();
  }
}));
await browser.close();
