/** Any JSON value, in full and as text: an object as a list of its fields. */
export function Value({ label, value }: { label?: string; value: unknown }) {
  const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
  const fields = isObject ? Object.entries(value) : [];
  return (
    <div class="value">
      {label && <div class="value-label">{label}</div>}
      {fields.length > 0 ? (
        <dl>
          {fields.map(([name, field]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{show(field)}</dd>
            </div>
          ))}
        </dl>
      ) : (
        <div class="value-text">{show(value)}</div>
      )}
    </div>
  );
}

/** Controls that reorder text, with which a value could be made to read as another. */
const BIDI_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

function show(value: unknown): string {
  const text = typeof value === "string" && value ? value : JSON.stringify(value, null, 2);
  return text.replace(BIDI_CONTROLS, (control) => `\\u${control.charCodeAt(0).toString(16)}`);
}
