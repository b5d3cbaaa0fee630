/** Commands as a shell takes them. */

/** Words as one shell command. */
export function shellCommand(words: readonly string[]): string {
  const quote = (word: string): string =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
  return words.map(quote).join(" ");
}
