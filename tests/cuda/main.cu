// Checks the CUDA kernels with no TensorFlow. tests/cuda/run builds and runs it.
#include "tests/cuda/harness.h"

int main(int count, char** arguments) {
  using namespace kerasnmt::check;
  const std::string mode = count > 1 ? arguments[1] : "";
  if (mode == "--time") {
    TimeKernels();
    return 0;
  }
  CheckTopCandidates(mode == "--quick");
  CheckAdvanceBeams();
  CheckAttention();
  std::printf("%d checks, %d failed\n", checks, failures);
  return failures > 0;
}
