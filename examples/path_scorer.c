// A path scorer for kerasnmt.LibraryScorer. Build it with
//   cc -shared -fPIC examples/path_scorer.c -o path_scorer.so
// It drops a path that says a token twice in a row, and charges for tokens past the source's
// length in bytes.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int sentences_in_progress = 0;

void* kerasnmt_scorer_start(const char* source) {
  size_t* budget = malloc(sizeof *budget);
  if (budget) *budget = strlen(source);
  ++sentences_in_progress;
  return budget;
}

float kerasnmt_scorer_score(void* state, const int32_t* ids, const float* token_log_probs,
                            int32_t length, float total, int32_t ended) {
  const size_t* budget = state;
  if (length > 1 && ids[length - 1] == ids[length - 2]) return -INFINITY;
  return budget && !ended && (size_t)length > *budget ? total - 1 : total;
}

void kerasnmt_scorer_finish(void* state) {
  free(state);
  --sentences_in_progress;
}
