/**
 * A closing tag alone ends reasoning that the prompt opened. An opening tag alone is reasoning to the end if it
 * starts the text, and otherwise only a word in it.
 */
export function withoutReasoning(text: string): string {
  let [answer, held, isInside] = ['', '', false];
  for (const [at, part] of text.split(/(<\/?(?:think|thinking|thought|reasoning)>)/i).entries()) {
    if (at % 2 === 0 && isInside) held += part;
    else if (at % 2 === 0) answer += part;
    else if (!part.startsWith('</')) isInside = true;
    else [answer, held, isInside] = [isInside ? `${answer}\n` : '', '', false];
  }
  return answer.trim() ? answer + held : answer;
}
