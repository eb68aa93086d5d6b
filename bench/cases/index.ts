import type { BenchmarkCase, Settings } from '../case';
import { dynamicCases } from './dynamic';
import { kernelCases } from './kernels';
import { listModelCases } from './models';
import { imageCases, libraryCases } from './node';
import { elementwiseCases, opCases } from './ops';
import { programCases } from './programs';
import { sizeCases } from './sizes';
import { trainingCases } from './training';
import { workloadCases } from './workloads';

export function listCases(settings: Settings): BenchmarkCase[] {
  return [
    ...listModelCases(settings),
    ...elementwiseCases,
    ...opCases,
    ...trainingCases,
    ...workloadCases,
    ...dynamicCases,
    ...kernelCases,
    ...imageCases,
    ...libraryCases,
    ...sizeCases,
    ...programCases,
  ];
}
