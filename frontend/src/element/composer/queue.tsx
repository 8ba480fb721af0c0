import { Clock, CornerDownRight, X } from "lucide";
import type { SessionState } from "../../client/session-state.js";
import type { Attachment, Input, Run } from "../../client/types.js";
import { useChat } from "../chat.js";
import { Icon, IconButton } from "../controls/icon.js";
import { useStrings } from "../environment.js";
import { inputText, opensNow } from "../transcript/rows.js";

/** What has been sent during an answer and is not in the transcript yet. */
export function Queue({ state }: { state: SessionState }) {
  const strings = useStrings();
  const { store, draft, report } = useChat();
  const outgoing = state.outgoing.filter((item) => !opensNow(item, state));
  if (state.queuedRuns.length + outgoing.length === 0) return null;

  async function takeBack({ id, input }: Run) {
    await store.abort(id);
    if (input)
      draft.prepend({ text: inputText(input), attachments: (input.attachments ?? []) as Attachment[] });
  }

  const line = (steer: boolean, input?: Input) => (
    <>
      <Icon icon={steer ? CornerDownRight : Clock} />
      <span class="queue-state">{steer ? strings.steering : strings.queued}</span>
      <span class="queue-text">{input && (inputText(input) || input.attachments?.[0]?.name)}</span>
    </>
  );
  return (
    <ul class="queue" aria-label={strings.queued}>
      {state.queuedRuns.map((run) => (
        <li key={run.id}>
          {line(false, run.input)}
          <IconButton icon={X} label={strings.cancel} onClick={() => takeBack(run).catch(report)} />
        </li>
      ))}
      {outgoing.map(({ id, steer, input }) => (
        <li key={id}>{line(steer, input)}</li>
      ))}
    </ul>
  );
}
