// @ts-check

/**
 * A real site would check a secret first.
 * @type {import("next").NextApiHandler}
 */
export default async function revalidate(request, response) {
  if (request.method !== "POST") return void response.status(405).end();
  await response.revalidate("/classic");
  response.status(204).end();
}
