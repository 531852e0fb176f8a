// Prints the candidate that means the same as a question, or exits with 3 if none does.
//
//     build/closest default "How do I reset my password?" "Who are you?" "I forgot my password"
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

#include <qm.h>

namespace {

void check(qm_status status) {
    if (status != QM_OK) throw std::runtime_error(qm_last_error());
}

class Matcher {
public:
    explicit Matcher(const char *folder) {
        qm_model *model;
        check(qm_model_load(folder, nullptr, &model));
        model_.reset(model);
        check(qm_model_info(model, &info_));
    }

    // One call for all the candidates encodes the question once.
    const char *closest(const char *question, const std::vector<const char *> &candidates) const {
        std::vector<const char *> questions(candidates.size(), question);
        std::vector<float> scores(candidates.size());
        check(qm_score(model_.get(), questions.data(), candidates.data(), scores.size(),
                       scores.data()));
        const char *best = nullptr;
        float bar = info_->threshold;
        for (std::size_t i = 0; i < scores.size(); ++i) {
            if (scores[i] >= bar) {  // Never true of NaN, which an empty question gets.
                best = candidates[i];
                bar = scores[i];
            }
        }
        return best;
    }

private:
    std::unique_ptr<qm_model, decltype(&qm_model_free)> model_{nullptr, qm_model_free};
    const qm_info *info_ = nullptr;
};

}  // namespace

int main(int argc, char **argv) {
    if (argc < 4) {
        std::cerr << "usage: " << argv[0] << " MODEL QUESTION CANDIDATE...\n";
        return 2;
    }
    try {
        const char *best = Matcher(argv[1]).closest(argv[2], {argv + 3, argv + argc});
        if (!best) return 3;
        std::cout << best << '\n';
    } catch (const std::exception &error) {
        std::cerr << "error: " << error.what() << '\n';
        return 1;
    }
}
