import { useLayoutEffect, useRef } from "preact/hooks";
import { useStrings } from "../environment.js";

interface Props {
  question: string;
  warning: string;
  action: string;
  onClose(confirmed: boolean): void;
}

/** A modal question before something that cannot be undone. */
export function Confirm({ question, warning, action, onClose }: Props) {
  const strings = useStrings();
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => ref.current?.showModal(), []);
  return (
    <dialog
      ref={ref}
      class="confirm"
      aria-label={question}
      onClose={(event) => onClose(event.currentTarget.returnValue === "yes")}
      onKeyDown={(event) => event.stopPropagation()}
    >
      <h2>{question}</h2>
      <p>{warning}</p>
      <div class="buttons">
        <button type="button" class="button" onClick={() => ref.current?.close()}>
          {strings.cancel}
        </button>
        <button type="button" class="button destructive" onClick={() => ref.current?.close("yes")}>
          {action}
        </button>
      </div>
    </dialog>
  );
}
