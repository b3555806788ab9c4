import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { FleetPage } from "./fleet.tsx";
import { Logo } from "./parts.tsx";

const KEY_NAME = "joinery-key";

function KeyForm({ problem, onKey }: { problem?: string; onKey: (key: string) => void }) {
  const [key, setKey] = useState("");
  // `autofocus` works only once for a page, and this form comes back after a wrong key.
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);
  const submit = (event: Event) => {
    event.preventDefault();
    onKey(key.trim());
  };
  return (
    <form class="card sign-in" onSubmit={submit}>
      <Logo />
      <label for="key">Function key</label>
      <input
        id="key"
        type="password"
        required
        autocomplete="current-password"
        ref={field}
        pattern="\s*[!-~]+\s*"
        title="A key has no spaces or accents."
        onInput={(event) => setKey(event.currentTarget.value)}
      />
      {problem && (
        <p role="alert" class="bad">
          {problem}
        </p>
      )}
      <button class="primary">Open</button>
      <p class="quiet">
        The key stays in this tab, and goes only to this app. To find it:
        <code>az functionapp function keys list -g GROUP -n APP --function-name status</code>
      </p>
    </form>
  );
}

function Page() {
  const [{ key, problem }, setEntry] = useState<{ key: string | null; problem?: string }>({
    key: sessionStorage.getItem(KEY_NAME),
  });
  const open = (given: string) => {
    sessionStorage.setItem(KEY_NAME, given);
    setEntry({ key: given });
  };
  const lock = (why?: string) => {
    sessionStorage.removeItem(KEY_NAME);
    setEntry({ key: null, problem: why });
  };
  return key ? <FleetPage apiKey={key} onLock={lock} /> : <KeyForm problem={problem} onKey={open} />;
}

render(<Page />, document.getElementById("page")!);
