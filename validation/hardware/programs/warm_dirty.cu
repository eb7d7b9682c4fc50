// How long dirty lines of a fill, and of an earlier launch, outlast a stream of reads. Profiled with --cache-control none.
#include "phases.h"

int main() {
  Sweeps sweeps;
  for (const char* label : {"after_fill_first", "after_fill_second", "after_fill_third", "after_fill_fourth"}) sweeps.run(label, {reads(0, 32)});
  sweeps.run("clearing", {reads(0, 96)});
  sweeps.run("writing", {writes(112, 16)});
  for (int part = 0; part < 4; part++) sweeps.run(named("after_writes_", part), {reads(24 * part, 24)});
}
