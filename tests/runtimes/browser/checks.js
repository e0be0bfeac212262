// Runs plans that the library makes as WebAssembly on the browser's own WebGPU. The page that
// tests/runtimes/browser/run writes loads this file. It ends by logging a verdict.
const strategies = {refuse: 0, loop: 7, fold: 8, split: 9};
const limitNames = [
  'maxComputeWorkgroupsPerDimension', 'maxComputeWorkgroupSizeX', 'maxComputeWorkgroupSizeY',
  'maxComputeWorkgroupSizeZ', 'maxComputeInvocationsPerWorkgroup', 'maxComputeWorkgroupStorageSize',
  'maxBufferSize', 'maxStorageBufferBindingSize', 'maxStorageBuffersPerShaderStage',
  'minStorageBufferOffsetAlignment'];

const counting = `
struct Launch { tiles: u32, extent: u32, base: u32 }
@group(0) @binding(0) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(1) var<uniform> launch: Launch;

fn count(tile: u32, thread: u32) {
  let items = dp_tile_items(tile, 256u, launch.extent);
  if (thread < items.count) { atomicAdd(&counts[launch.base + items.first + thread], 1u); }
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) groups: vec3u,
        @builtin(local_invocation_index) thread: u32) {`;
const bodies = {
  fold: `let folded = dp_fold_tile(id, groups, vec3u(launch.tiles, 1u, 1u));
         if (!folded.idle) { count(folded.tile.x, thread); } }`,
  loop: `for (var trip = 0u; trip < dp_loop_trips(id.x, groups.x, launch.tiles); trip++) {
           count(dp_loop_tile(id.x, groups.x, trip), thread); } }`,
  split: `count(id.x, thread); }`,
};

let library;
let device;

function ensure(holds, otherwise) {
  if (!holds) throw new Error(otherwise);
}

function textOf(name) {
  return library.ccall(name, 'string');
}

function plan(strategy, items) {
  const limits = new Uint8Array(Uint32Array.from(limitNames, name => device.limits[name]).buffer);
  return JSON.parse(library.ccall('plan', 'string', ['array', 'number', 'number'],
                                 [limits, strategies[strategy], items]));
}

function upload(words) {
  const {STORAGE, UNIFORM, COPY_SRC, COPY_DST} = GPUBufferUsage;
  const buffer =
      device.createBuffer({size: words.byteLength, usage: STORAGE | UNIFORM | COPY_SRC | COPY_DST});
  device.queue.writeBuffer(buffer, 0, words);
  return buffer;
}

function compile(kernel) {
  return device.createShaderModule({code: textOf('decodes_text') + textOf('gather_text') + kernel});
}

// Runs the dispatches on a buffer of `words`, which is binding 0, and gives what it then holds.
async function run(kernel, words, dispatches) {
  device.pushErrorScope('validation');
  const pipeline = device.createComputePipeline({layout: 'auto', compute: {module: compile(kernel)}});
  const buffer = upload(words);
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  for (const {groups, uniforms} of dispatches) {
    const buffers = uniforms ? [buffer, upload(Uint32Array.from(uniforms))] : [buffer];
    const entries = buffers.map((bound, binding) => ({binding, resource: {buffer: bound}}));
    pass.setBindGroup(0, device.createBindGroup({layout: pipeline.getBindGroupLayout(0), entries}));
    pass.dispatchWorkgroups(...groups);
  }
  pass.end();
  const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
  const staging = device.createBuffer({size: buffer.size, usage});
  encoder.copyBufferToBuffer(buffer, 0, staging, 0, buffer.size);
  device.queue.submit([encoder.finish()]);
  const error = await device.popErrorScope();
  ensure(!error, error?.message);
  await staging.mapAsync(GPUMapMode.READ);
  return new Uint32Array(staging.getMappedRange());
}

async function checkTable() {
  const cases = library._table_cases();
  const words = () => new Uint32Array(library.HEAPU32.buffer, library._table_words(), cases * 48);
  const kernel = document.getElementById('kernel').text;
  const answered = await run(kernel, words(), [{groups: [cases]}]);
  words().set(answered);
  const mistake = textOf('first_mistake');
  ensure(mistake === '', mistake);
  return cases;
}

// The job has two tiles more than an axis allows, so a fold has an idle group. A margin follows it.
async function checkPlans() {
  const tiles = device.limits.maxComputeWorkgroupsPerDimension + 2;
  const items = tiles * 256 - 100;
  for (const [strategy, body] of Object.entries(bodies)) {
    const dispatches = plan(strategy, items).map(
        ({groups, tiles, extent, base}) => ({groups, uniforms: [tiles[0], extent[0], base[0]]}));
    const counts = await run(counting + body, new Uint32Array(items + 1024), dispatches);
    const wrong = counts.findIndex((count, i) => count !== (i < items ? 1 : 0));
    ensure(wrong < 0, `under ${strategy}, item ${wrong} was written ${counts[wrong]} times`);
  }
  ensure(plan('fold', 0).length === 0, 'an empty job must launch nothing');
  ensure(plan('refuse', items).includes(tiles), 'the library must refuse the plain grid');
  const plain = [{groups: [tiles], uniforms: [0, 0, 0]}];
  const rejection = await run(counting + bodies.split, new Uint32Array(1), plain).catch(e => e);
  ensure(rejection.message?.includes(tiles), 'the browser must reject the plain grid');
}

// A barrier may follow the return of an idle group only if the compiler can see that the whole group
// agrees. wgpu-native does not enforce that. The struct Pass also puts a map among uniforms.
async function checkCompilerRules() {
  const errorsOf = async (tiles, parameters, id) => {
    const module = compile(`
      struct Pass { tiles: u32, map: DpGatherMap, after: u32 }
      struct Ids { @builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32 }
      @group(0) @binding(0) var<uniform> constant: Pass;
      @group(0) @binding(1) var<storage> readable: Pass;
      @group(0) @binding(2) var<storage, read_write> writable: Pass;
      @compute @workgroup_size(64) fn main(${parameters}) {
        if (dp_fold_tile(${id}, vec3u(2u), vec3u(${tiles}, 1u, 1u)).idle) { return; }
        workgroupBarrier();
      }`);
    return (await module.getCompilationInfo()).messages.map(one => one.message).join();
  };
  const apart = ['@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) i: u32', 'id'];
  for (const legal of [['constant.tiles', ...apart], ['readable.tiles', ...apart]]) {
    const errors = await errorsOf(...legal);
    ensure(errors === '', errors);
  }
  for (const illegal of [['writable.tiles', ...apart], ['constant.tiles', 'ids: Ids', 'ids.id']]) {
    ensure((await errorsOf(...illegal)).includes('uniform control flow'), `took ${illegal}`);
  }
}

async function checkAll() {
  library = await loadLibrary();
  const adapter = await navigator.gpu.requestAdapter();
  ensure(adapter, 'the browser has no WebGPU adapter');
  device = await adapter.requestDevice();
  const cases = await checkTable();
  await checkPlans();
  await checkCompilerRules();
  return `${cases} cases and ${Object.keys(bodies)} on ${adapter.info.architecture}`;
}

checkAll().then(summary => console.log(`verdict: passed ${summary}`),
                error => console.log(`verdict: ${error}`));
