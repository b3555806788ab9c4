import { createContext } from "preact";
import { useContext, useEffect, useRef } from "preact/hooks";
import type { Explanation, Subject } from "../../shared/report/answers.ts";
import { sectionsOf } from "../../shared/report/explain/sections.ts";
import { useClusterAnswer } from "./api.ts";
import { Badge, Empty, Notice } from "./parts.tsx";
import { Prose, When } from "./time.tsx";

export interface Question {
  kind: Subject;
  name: string;
}

/** Opens the dialog on a question. */
export const Explain = createContext<(question: Question) => void>(() => undefined);

export function Why(question: Question) {
  const explain = useContext(Explain);
  return (
    <button class="link" onClick={() => explain(question)}>
      {question.name}
    </button>
  );
}

export function ExplainDialog({ question, onClose }: { question: Question; onClose: () => void }) {
  const { value, error } = useClusterAnswer<Explanation>("explain", { ...question });
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();

  return (
    <dialog
      ref={dialog}
      aria-label={question.name}
      onClose={onClose}
      onClick={({ target }) => target === dialog.current && close()}
    >
      <div>
        <header>
          <h2>
            <span class="quiet">{question.kind}</span> {question.name} {value && <Badge state={value.state} />}
          </h2>
          <button onClick={close}>Close</button>
        </header>
        {error && <Notice tone="bad">{error.message}</Notice>}
        {!error && !value && <Empty>Reading the cluster…</Empty>}
        {value && (
          <p class="chips">
            <span class="summary">
              <Prose text={value.summary} />
            </span>
            <span class="quiet age">
              As of <When atMs={value.atMs} />
            </span>
          </p>
        )}
        {value &&
          sectionsOf(value).map(({ title, lines }) => (
            <section key={title}>
              <h3>{title}</h3>
              {lines.map((line) => (
                <p>
                  <Prose text={line} />
                </p>
              ))}
            </section>
          ))}
      </div>
    </dialog>
  );
}
