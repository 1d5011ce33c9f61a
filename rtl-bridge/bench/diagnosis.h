// What the bench hands over about a failure: a small case, a waveform and a layout for it.
#pragma once

#include <string>
#include <vector>

#include "rtl-bridge/bench/children.h"
#include "rtl-bridge/bench/shrink.h"

namespace rnicsim::rtl {

struct Diagnosis {
  std::size_t actions_before = 0;  ///< of the case as it first failed
  FailingCase smallest;
  /// Absolute paths. One that is empty was not written, and `notes` says why.
  std::string case_path;
  std::string wave_path;
  std::string layout_path;
  std::vector<std::string> notes;
};

struct DiagnosisOptions {
  std::string stem;  ///< the path of the files, without their extensions
  bool shrink = true;
  std::string saved_as;  ///< the file that holds the case already, if one does
};

Diagnosis diagnose(const Design& design, const NicParams& params, FailingCase failing,
                   const Children& children, const DiagnosisOptions& options);

/// A GTKWave save file that shows each interface as a group, with the marker at `marker`.
std::string gtkwave_layout(const std::string& wave_path, const std::vector<WaveSignal>& signals,
                           const std::string& first_group, sim::Time marker, sim::Time period);

}  // namespace rnicsim::rtl
