import { CircleAlert, WifiOff, X } from "lucide";
import { useEffect, useState } from "preact/hooks";
import type { SessionState } from "../../client/session-state.js";
import { useChat } from "../chat.js";
import { Icon, IconButton } from "../controls/icon.js";
import { useStrings } from "../environment.js";
import { describeError, fill } from "../strings/index.js";
import type { DraftState } from "./draft-store.js";

/** Past this a countdown is of no use, as with a daily limit. */
const LONGEST_COUNTDOWN_SECONDS = 120;

interface Props {
  state: SessionState;
  problem: DraftState["problem"];
  onResend(): void;
}

export function Notices({ state, problem, onResend }: Props) {
  const strings = useStrings();
  const { store, draft } = useChat();
  return (
    <>
      <div role="status">
        {/* A problem that comes from the outage says the same. */}
        {state.offline && !problem?.error.passing && (
          <div class="notice">
            <Icon icon={WifiOff} />
            <span class="notice-text">{strings.offline}</span>
          </div>
        )}
      </div>
      {state.error && state.messages.length > 0 && (
        <div class="notice error" role="alert">
          <Icon icon={CircleAlert} />
          <span class="notice-text">{describeError(state.error, strings)}</span>
          <RetryButton onClick={() => store.reload()} />
        </div>
      )}
      {problem && (
        <div key={problem.at} class="notice error" role="alert">
          <Icon icon={CircleAlert} />
          <span class="notice-text">
            {problem.unsent && <strong>{strings.notSent} </strong>}
            {problem.fileName && <strong>{fill(strings.notAttached, { name: problem.fileName })} </strong>}
            {describeError(problem.error, strings)}
          </span>
          {problem.unsent && (problem.error.retryable || problem.error.status === 429) && (
            <RetryButton since={problem.at} wait={problem.error.retryAfter} onClick={onResend} />
          )}
          <IconButton icon={X} label={strings.dismiss} onClick={() => draft.dismiss()} />
        </div>
      )}
    </>
  );
}

function RetryButton({ since = 0, wait = 0, onClick }: { since?: number; wait?: number; onClick(): void }) {
  const strings = useStrings();
  const [now, setNow] = useState(Date.now);
  const seconds = Math.ceil(wait - (now - since) / 1000);
  useEffect(() => {
    if (seconds <= 0) return;
    const timer = setInterval(() => setNow(Date.now()), 500);
    return () => clearInterval(timer);
  }, [seconds]);
  if (seconds > LONGEST_COUNTDOWN_SECONDS) return null;
  return (
    <button type="button" class="button" disabled={seconds > 0} onClick={onClick}>
      {seconds > 0 ? fill(strings.retryIn, { seconds }) : strings.retry}
    </button>
  );
}
