// Prints all that a report could show of each step, so that a test can look for secrets in it.

export default class StepReporter {
  onStepEnd(test, result, { title, subtitle, params, error }) {
    console.log(JSON.stringify({ title, subtitle, params, error }));
  }
}
