//! Findings and trials, on kernels whose source says what they must get.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{Ran, SHARED, Sandbox, build};

const SOURCE: &str = include_str!("../programs/findings.cu");
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build(13, "findings.cu", "findings", SHARED));

fn launches(options: &str) -> Vec<Value> {
    launches_of(&PROGRAM, options)
}

fn launches_of(program: &Path, options: &str) -> Vec<Value> {
    let place = Sandbox::with_toolkit(13);
    Ran::from(place.command(&format!("--json --log-file report {options}")).arg(program).output().unwrap()).exits(0);
    let report: Value = serde_json::from_slice(&std::fs::read(place.path("report")).unwrap()).unwrap();
    report["runs"][0]["launches"].as_array().unwrap().clone()
}

/// The marked line of a kernel, and the words of its mark. A helper stands just before its kernel.
fn mark_of(kernel: &str) -> Option<(u64, Vec<&'static str>)> {
    let lines: Vec<_> = SOURCE.lines().collect();
    let name = format!("void {}(", kernel.split('<').next().unwrap());
    let start = lines.iter().position(|line| line.contains(&name)).unwrap();
    let body = (start..lines.len()).take_while(|&at| at == start || lines[at].starts_with([' ', '#']));
    let helper = lines[start].contains("fetch(").then(|| start - 2);
    body.chain(helper).find_map(|at| Some((at as u64 + 1, lines[at].split_once("  // ")?.1.split(' ').collect())))
}

/// These launches are so small that the others often gain more. `time.rs` tests those.
fn first_about_traffic(launch: &Value) -> &Value {
    let others = [
        "few_blocks",
        "last_wave",
        "short_blocks",
        "few_warps",
        "few_bytes_in_flight",
        "barriers",
        "rereads",
        "slow_math",
    ];
    let mut findings = launch["findings"].as_array().unwrap().iter();
    findings.find(|finding| others.iter().all(|&kind| finding["kind"] != kind)).unwrap_or(&Value::Null)
}

fn first_finding(launch: &Value) -> Option<(u64, Vec<&str>)> {
    let finding = Some(first_about_traffic(launch)).filter(|finding| !finding.is_null())?;
    let trials = finding["trials"].as_array().unwrap().iter().map(|trial| &trial["change"]["kind"]);
    let words = [&finding["kind"]].into_iter().chain(trials).map(|word| word.as_str().unwrap());
    Some((finding["place"]["line"].as_u64().unwrap(), words.collect()))
}

#[test]
fn each_fault_is_found_first_on_its_line_and_good_kernels_get_nothing() {
    let mut wrong = Vec::new();
    for gpu in ["h100", "t4", "gtx980", "gtx580"] {
        let launches = launches(&format!("--gpu {gpu}"));
        assert!(launches.len() > 40);
        for launch in &launches {
            let kernel = launch["kernel"].as_str().unwrap();
            // With Fermi's few SMs these launches are timed, and their one trip to DRAM hides the waste.
            let is_hidden = gpu == "gtx580" && ["interleaved_sum", "indexed_array"].contains(&kernel);
            let (expected, found) = (mark_of(kernel).filter(|_| !is_hidden), first_finding(launch));
            let agrees = match (&expected, &found) {
                (Some((line, words)), Some((at, found))) => line == at && words.iter().all(|word| found.contains(word)),
                _ => expected == found,
            };
            wrong.extend((!agrees).then(|| format!("{kernel} on {gpu}: {found:?}, not {expected:?}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_everyday_kernels_get_the_findings_that_they_were_written_to_show() {
    let program = build(13, "../../../../validation/hardware/programs/apps.cu", "apps", SHARED);
    let launches = launches_of(&program, "-k 'regex:saxpy|transpose|matmul_naive|stencil_2d|interleaved|global|move'");
    let found = launches.iter().map(|launch| first_finding(launch).map(|(line, words)| (line, words.join(" "))));
    let expected = [
        None,
        Some((11, "strided")),
        Some((17, "bank_conflicts padding")),
        None,
        Some((24, "strided")),
        None,
        None,
        Some((61, "block_shape")),
        Some((76, "bank_conflicts padding")),
        Some((88, "contended_atomics")),
        Some((114, "array_of_structs separate_fields")),
        None,
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected.map(|it| it.map(|(line, words)| (line, words.to_owned()))));
}

#[test]
fn advice_names_the_right_pointer_and_the_right_cure() {
    let place = Sandbox::with_toolkit(13);
    place.write(
        "advice.cu",
        "#define ID (blockIdx.x * blockDim.x + threadIdx.x)
        __global__ void pooled(const float* in, float* out) { out[ID * 8] = in[ID]; }
        __global__ void hundreds(const float* in, float* out) { out[ID] = in[ID]; }
        __global__ void cube(float* out) { out[(threadIdx.x * 8 + threadIdx.y) * 8 + threadIdx.z + blockIdx.x * 512] = 1; }
        __global__ void one_word(float* out) { __shared__ float sum; atomicAdd(&sum, threadIdx.x); __syncthreads(); out[ID] = sum; }
        int main() {
          float* pool; cudaMalloc(&pool, 1 << 20);
          pooled<<<32, 128>>>(pool, pool + 4096); hundreds<<<64, 100>>>(pool, pool + 8192);
          cube<<<32, dim3(8, 8, 8)>>>(pool); one_word<<<32, 128>>>(pool);
        }",
    );
    let text =
        |kernel| place.run(&format!("-k {kernel} advice.cu")).out.split_whitespace().collect::<Vec<_>>().join(" ");
    for (kernel, words) in [
        ("pooled", "The stores to `out`"),
        ("hundreds", "a multiple of 32, such as 128"),
        ("cube", "the last index of `out`"),
        ("one_word", "Contended atomics"),
    ] {
        let text = text(kernel);
        assert!(text.contains(words) && !text.contains("Bank conflicts"), "{text}");
    }
}

#[test]
fn advice_fits_the_source_and_the_chip() {
    let place = Sandbox::with_toolkit(13);
    place.write(
        "fits.cu",
        "#include <initializer_list>
        #include <cub/block/block_load.cuh>
        #define ID (blockIdx.x * blockDim.x + threadIdx.x)
        #define SIDE 32
        #define TURN(from, to) from = in[ID]; __syncthreads(); out[ID] = to;
        __global__ void square(const float* in, float* out) { __shared__ float t[SIDE][SIDE]; TURN(t[threadIdx.x / 32][threadIdx.x % 32], t[threadIdx.x % 32][threadIdx.x / 32]) }
        __global__ void flat(const float* in, float* out) { __shared__ float t[32 * 32]; TURN(t[threadIdx.x], t[threadIdx.x % 32 * 32 + threadIdx.x / 32]) }
        __global__ void roomy(const float* in, float* out) { __shared__ float t[64][24]; TURN(t[threadIdx.x / 16][threadIdx.x % 16], t[63 - threadIdx.x / 16][threadIdx.x % 16]) }
        __global__ void items(const float* in, float* out) { float v[4]; for (int k = 0; k < 4; k++) v[k] = in[ID * 4 + k]; for (int k = 0; k < 4; k++) out[ID * 4 + k] = v[k]; }
        __global__ void table(const float* in, float* out) { float t[400]; for (int k = 0; k < 400; k++) t[k] = k; out[ID] = t[(int)in[ID] % 400]; }
        __global__ void angles(const float* in, float* out) { out[ID] = sin(in[ID] + ID * 1e10); }
        __global__ void scatter(const float* in, float* out) { out[ID * ID * 2654435761u >> 16] = in[ID]; }
        __global__ void library(const float* in, float* out) { float v[7]; cub::LoadDirectBlocked(ID, in, v); out[ID] = v[0] + v[1] + v[2] + v[3] + v[4] + v[5] + v[6]; }
        __global__ void merged(const int* in, int* out, int n) {
          int at = ID * 32, v = in[at] & 255, steps = 1;
          while (v != 7 && steps < n) { switch (v) { case 1: at -= 1; break; case 2: at += 2; break; case 4: at += 3; } v = in[at] & 255; ++steps; }
          out[ID] = steps;
        }
        int main() {
          float *in, *out; cudaMalloc(&in, 1 << 20); cudaMalloc(&out, 1 << 20); cudaMemset(in, 0, 1 << 20);
          for (auto kernel : {square, flat, roomy}) kernel<<<8, 1024>>>(in, out);
          for (auto kernel : {items, table, angles, scatter, library}) kernel<<<16, 256>>>(in, out);
          merged<<<16, 256>>>((int*)in, (int*)out, 20);
        }",
    );
    place.run("--json --log-file report fits.cu").exits(0);
    let report: Value = serde_json::from_slice(&std::fs::read(place.path("report")).unwrap()).unwrap();
    let findings = report["runs"][0]["launches"].as_array().unwrap().iter().map(|launch| &launch["findings"][0]);
    let expected = [
        ("`[SIDE]` becomes `[SIDE + 1]`", "swizzle"),
        ("Leave 4 bytes unused after every 128 bytes", "row"),
        // Two rows of 16 floats fill the 32 banks.
        ("`[24]` becomes `[16]`", "Pad"),
        ("takes 4 neighbouring elements", "field"),
        // 400 floats for each of 256 threads.
        ("no room for a copy for each thread: that takes 409.6 kB", "threadIdx"),
        ("sin, cos or tan", "unroll"),
        ("so that a warp writes runs", "indices"),
        ("inside CUB, at block_load.cuh:", "field"),
        ("pack the elements of `in`", "struct"),
    ];
    assert_eq!(findings.len(), expected.len());
    for (finding, (said, unsaid)) in findings.zip(expected) {
        let change = finding["change"].as_str().unwrap_or_default();
        assert!(
            change.contains(said) && !change.contains(unsaid) && finding["place"]["ptx"] == false,
            "{said}: {finding}"
        );
    }
}

#[test]
fn trials_give_the_counts_that_the_changed_layout_must_have() {
    let launches = launches("");
    let ratio = |kernel: &str| {
        let trial =
            &first_about_traffic(launches.iter().find(|launch| launch["kernel"] == kernel).unwrap())["trials"][0];
        trial["before"].as_f64().unwrap() / trial["after"].as_f64().unwrap()
    };
    // 128 bytes take five sectors unless they are aligned; a field of a float3 takes 12 in place of 4.
    assert_eq!((ratio("shifted"), ratio("positions")), (1.25, 3.0));
    // The store takes one pass and the load eight, until the rows are padded.
    assert!(ratio("column_reads<float>") >= 9.0 / 3.0);
    // One store, or one load, does for all eight rounds.
    assert_eq!((ratio("accumulate"), ratio("reload")), (8.0, 8.0));
}

#[test]
fn trials_change_no_counter_and_do_not_depend_on_threads() {
    let [one, three, none] = ["--threads 1", "--threads 3", "--trials no"].map(launches);
    assert!(one == three);
    for (tried, untried) in one.iter().zip(&none) {
        assert!(tried["metrics"] == untried["metrics"] && tried["levels"] == untried["levels"]);
        assert!(untried["findings"].as_array().unwrap().iter().all(|it| it["trials"] == Value::Array(vec![])));
    }
}
