// @ts-check

export function getStaticProps() {
  return { props: { version: crypto.randomUUID() } };
}

/**
 * A static page of the Pages Router. Its version changes on POST /api/revalidate.
 * @param {{ version: string }} props
 */
export default function Classic({ version }) {
  return <p>{`Version ${version}`}</p>;
}
