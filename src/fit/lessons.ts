import type { PodShape } from './shape.ts';

interface Lesson {
  readonly expected: PodShape;
  readonly real: PodShape;
}

/**
 * Real pods that turned out harder to place than their template, because a webhook changed them. The next attempt
 * plans for the real pod, so that it does not fail in the same way.
 */
export class Lessons {
  readonly #byWorkload = new Map<string, Map<string, Lesson>>();

  has(workload: string): boolean {
    return this.#byWorkload.has(workload);
  }

  learn(workload: string, podSet: string, lesson: Lesson): void {
    this.#byWorkload.set(workload, (this.#byWorkload.get(workload) ?? new Map<string, Lesson>()).set(podSet, lesson));
  }

  forget(workload: string): void {
    this.#byWorkload.delete(workload);
  }

  /** On another flavor only the real pod's size carries over. Once the template's size changes, nothing does. */
  informed(workload: string, podSet: string, expected: PodShape): PodShape {
    const lesson = this.#byWorkload.get(workload)?.get(podSet);
    if (!lesson || JSON.stringify([...lesson.expected.requests]) !== JSON.stringify([...expected.requests])) {
      return expected;
    }
    const isSame = JSON.stringify(lesson.expected.spec) === JSON.stringify(expected.spec);
    return isSame ? lesson.real : { ...expected, requests: lesson.real.requests };
  }
}
