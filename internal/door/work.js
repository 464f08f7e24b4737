// @ts-check
// Finds a nonce for which SHA-256(ticket.nonce) starts with enough zero bits.
// Plain HTTP has no crypto.subtle, so the hash's one block is computed here.
(() => {
  const { ticket = "", bits, wait } = document.currentScript?.dataset ?? {};
  const due = Date.now() + Number(wait);
  /** @type {number[]} */
  const primes = [];
  for (let n = 2; primes.length < 64; n++) if (primes.every((p) => n % p)) primes.push(n);
  const H = Int32Array.from(primes, (p) => Math.sqrt(p) * 2 ** 32);
  const K = Int32Array.from(primes, (p) => Math.cbrt(p) * 2 ** 32);
  const w = new Int32Array(64);
  /** @type {(x: number, n: number) => number} */
  const r = (x, n) => (x >>> n) | (x << (32 - n));

  /** @param {string} text */
  function firstWord(text) {
    w.fill(0);
    for (let i = 0; i <= text.length; i++) {
      w[i >> 2] |= (i < text.length ? text.charCodeAt(i) : 128) << (24 - 8 * (i & 3));
    }
    w[15] = text.length * 8;
    let a = H[0], b = H[1], c = H[2], d = H[3], e = H[4], f = H[5], g = H[6], h = H[7];
    for (let i = 0; i < 64; i++) {
      if (i > 15) {
        const x = w[i - 15], y = w[i - 2];
        w[i] = w[i - 16] + (r(x, 7) ^ r(x, 18) ^ (x >>> 3)) + w[i - 7] + (r(y, 17) ^ r(y, 19) ^ (y >>> 10));
      }
      const t = (h + (r(e, 6) ^ r(e, 11) ^ r(e, 25)) + ((e & f) ^ (~e & g)) + K[i] + w[i]) | 0;
      const u = (r(a, 2) ^ r(a, 13) ^ r(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      h = g; g = f; f = e; e = (d + t) | 0; d = c; c = b; b = a; a = (t + u) | 0;
    }
    return (a + H[0]) | 0;
  }

  // A random start means that a reload in mid-search loses nothing.
  let nonce = 1e7 + Math.floor(Math.random() * 8e7);
  function search() {
    for (const end = nonce + 2e4; nonce < end; nonce++) {
      const proof = `${ticket}.${nonce}`;
      if (Math.clz32(firstWord(proof)) < Number(bits)) continue;
      document.cookie = `brim_proof=${proof}; Path=/; Max-Age=43200; SameSite=Lax`;
      if (document.cookie.includes(proof)) setTimeout(() => location.reload(), due - Date.now());
      return;
    }
    setTimeout(search);
  }
  setTimeout(search);
})();
