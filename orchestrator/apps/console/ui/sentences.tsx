export function Sentences({ texts }: { texts: string[] }) {
  return texts.map((text) => (
    <p key={text} className="sentence">
      {text}
    </p>
  ));
}
