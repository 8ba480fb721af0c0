/** Whether a key press belongs to an input method, as the Enter that picks a Chinese word does. */
export function isComposing(event: KeyboardEvent): boolean {
  // Safari ends the composition before that Enter's keydown, which then has only the code 229 to show.
  return event.isComposing || event.keyCode === 229;
}

/** On a touch keyboard Enter is the only way to break a line, and focus brings the keyboard up. */
export function isTouchOnly(): boolean {
  return matchMedia("(hover: none) and (pointer: coarse)").matches;
}
