// Makes a model server's calls through TensorFlow's C API, in a process with no Python.
// Usage: c_client EXPORT INPUT_TENSOR OUTPUT_TENSOR THREADS [OP_LIBRARY ...]
// Each line of standard input is one request. Prints start, seconds and answer for each, in order.
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "tensorflow/c/c_api.h"

namespace {

// Exits if the call that it was passed to fails.
struct Checked {
  ~Checked() {
    if (TF_GetCode(status) != TF_OK) {
      std::cerr << TF_Message(status) << "\n";
      std::_Exit(1);
    }
    TF_DeleteStatus(status);
  }
  TF_Status* status = TF_NewStatus();
};

TF_Output Find(TF_Graph* graph, const std::string& name) {
  const size_t colon = name.rfind(':');
  return {TF_GraphOperationByName(graph, name.substr(0, colon).c_str()),
          std::stoi(name.substr(colon + 1))};
}

std::string Ask(TF_Session* session, TF_Output input, TF_Output output, const std::string& text) {
  const int64_t batch = 1;
  TF_Tensor *request = TF_AllocateTensor(TF_STRING, &batch, 1, sizeof(TF_TString)), *response;
  auto* slot = static_cast<TF_TString*>(TF_TensorData(request));
  TF_TString_Init(slot);
  TF_TString_AssignView(slot, text.data(), text.size());
  TF_SessionRun(session, nullptr, &input, &request, 1, &output, &response, 1, nullptr, 0, nullptr,
                Checked().status);
  const auto* answer = static_cast<TF_TString*>(TF_TensorData(response));
  std::string copy(TF_TString_GetDataPointer(answer), TF_TString_GetSize(answer));
  TF_DeleteTensor(request);
  TF_DeleteTensor(response);
  return copy;
}

double Now() {
  static const auto first = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - first).count();
}

}  // namespace

int main(int count, char** arguments) {
  for (int i = 5; i < count; ++i) TF_LoadLibrary(arguments[i], Checked().status);
  TF_Graph* graph = TF_NewGraph();
  const char* tag = "serve";
  TF_Session* session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), nullptr, arguments[1],
                                                     &tag, 1, graph, nullptr, Checked().status);
  const TF_Output input = Find(graph, arguments[2]), output = Find(graph, arguments[3]);
  Ask(session, input, output, "Warm up.");

  std::vector<std::string> lines;
  for (std::string line; std::getline(std::cin, line);) lines.push_back(line);
  std::atomic<size_t> next{0};
  std::vector<std::thread> threads(std::stoi(arguments[4]));
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (size_t i = next++; i < lines.size(); i = next++) {
        const double start = Now();
        const std::string answer = Ask(session, input, output, lines[i]);
        lines[i] = std::to_string(start) + "\t" + std::to_string(Now() - start) + "\t" + answer;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const std::string& line : lines) std::cout << line << "\n";
}
