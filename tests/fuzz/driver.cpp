// Runs a fuzz target without libFuzzer: on each file of a directory, and then on the same
// pseudo-random changes to them every time. A target shows a fault by aborting.
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <string>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace {

constexpr int rounds = 5000;

// The inspector's bound. Without one, an input that asks for gigabytes gets them, and under meson
// malloc fills them all.
void limit_memory() {
#ifndef __SANITIZE_ADDRESS__  // whose shadow memory would not fit
    const rlimit most{rlim_t{512} << 20, rlim_t{512} << 20};
    if (::setrlimit(RLIMIT_DATA, &most) != 0) throw std::runtime_error{"cannot limit memory"};
#endif
}

std::vector<std::string> read_seeds(const char* directory) {
    std::vector<std::string> seeds;
    for (const auto& entry : std::filesystem::directory_iterator{directory}) {
        std::ifstream file{entry.path(), std::ios::binary};
        seeds.emplace_back(std::istreambuf_iterator<char>{file}, std::istreambuf_iterator<char>{});
    }
    if (seeds.empty()) throw std::runtime_error{"there are no seeds"};
    std::sort(seeds.begin(), seeds.end());
    return seeds;
}

void change(std::string& input, const std::string& donor, std::mt19937& random) {
    const std::size_t at = random() % (input.size() + 1);
    const std::size_t length = 1 + random() % 16;
    switch (random() % 8) {
        case 0:
            input.resize(at);
            break;
        case 1:
            input.erase(at, length);
            break;
        case 2:
            input.insert(at, donor, random() % (donor.size() + 1), length);
            break;
        default:
            input.replace(at, 1, 1, static_cast<char>(random()));
    }
}

void run(const std::string& input) {
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
}

}  // namespace

int main(int count, char** words) try {
    if (count != 2) throw std::invalid_argument{"name the directory of seeds"};
    limit_memory();
    const std::vector<std::string> seeds = read_seeds(words[1]);
    for (const std::string& seed : seeds) run(seed);
    std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must come again
    for (int round = 0; round < rounds; ++round) {
        std::string input = seeds[random() % seeds.size()];
        for (auto changes = 1 + random() % 4; changes > 0; --changes) {
            change(input, seeds[random() % seeds.size()], random);
        }
        run(input);
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
