import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { yaml } from '@codemirror/lang-yaml';
import { HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import { lintGutter, setDiagnostics } from '@codemirror/lint';
import { EditorView, keymap, lineNumbers, placeholder } from '@codemirror/view';
import { tags } from '@lezer/highlight';
import { useEffect, useEffectEvent, useRef } from 'react';

export interface Mark {
  line: number;
  message: string;
}

const SURFACE = { background: 'var(--paper)', color: 'var(--ink)' };
const EXTENSIONS = [
  lineNumbers(),
  lintGutter(),
  history(),
  keymap.of([...defaultKeymap, ...historyKeymap]),
  yaml(),
  placeholder('Paste a contract here, or open its file.'),
  EditorView.lineWrapping,
  EditorView.contentAttributes.of({ 'aria-label': 'Contract, in YAML or JSON' }),
  EditorView.domEventHandlers({
    // Left to type over coloured text, Chromium writes an inline style, which the page's policy forbids.
    beforeinput({ inputType, data }, view) {
      if (inputType !== 'insertText' || !data || view.state.selection.main.empty) return false;
      view.dispatch(view.state.replaceSelection(data), { userEvent: 'input.type', scrollIntoView: true });
      return true;
    },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, color: 'var(--accent)' },
      { tag: [tags.comment, tags.punctuation], color: 'var(--muted)' },
    ]),
  ),
  EditorView.theme({
    '&': { height: '100%', ...SURFACE },
    '&.cm-focused': { outline: 'none' },
    '.cm-scroller': { font: 'inherit', overflow: 'auto' },
    '.cm-content': { caretColor: 'var(--ink)' },
    '.cm-gutters': { background: 'var(--ground)', color: 'var(--muted)', border: 'none' },
    '.cm-placeholder': { color: 'var(--muted)' },
    '.cm-tooltip': { ...SURFACE, border: '1px solid var(--line)', maxWidth: 'min(560px, 80vw)' },
    '.cm-lintRange-error': { backgroundColor: 'color-mix(in srgb, red 14%, transparent)' },
  }),
];

export function Editor({
  text,
  marks,
  onChange,
}: {
  text: string;
  marks: Mark[];
  onChange(text: string): void;
}) {
  const host = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const report = useEffectEvent((edited: string) => edited !== text && onChange(edited));

  useEffect(() => {
    // In a shadow root CodeMirror adopts its styles. Elsewhere it writes a <style>, which the page's policy forbids.
    const root = host.current?.shadowRoot ?? host.current?.attachShadow({ mode: 'open' });
    const listener = EditorView.updateListener.of(
      ({ docChanged, state }) => docChanged && report(`${state.doc}`),
    );
    const view = new EditorView({ root, parent: root, extensions: [EXTENSIONS, listener] });
    editor.current = view;
    return () => view.destroy();
  }, []);

  useEffect(() => {
    const view = editor.current;
    if (view && `${view.state.doc}` !== text)
      view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: text } });
  }, [text]);

  useEffect(() => {
    const view = editor.current;
    if (!view) return;
    const { doc } = view.state;
    const diagnostics = marks.map(({ line, message }) => {
      const { from, to } = doc.line(Math.min(line, doc.lines));
      return { from, to, message, severity: 'error' as const };
    });
    const [first] = diagnostics;
    // The message covers the foot of the window.
    if (first) host.current?.scrollIntoView();
    view.dispatch(
      setDiagnostics(view.state, diagnostics),
      first ? { effects: EditorView.scrollIntoView(first.from, { yMargin: 60 }) } : {},
    );
  }, [marks]);

  return <div ref={host} className="editor" />;
}
