-- The experiment of oneview.json, with its runs computed.

experiment_name = "k-means"
executable = "build/clusters"
run_command = "<executable> 1000000 32 10"
base_run_name = "1 thread"
envv_OMP_NUM_THREADS = 1

multiruns_params = {}
for _, threads in ipairs({ 2, 4 }) do
  table.insert(multiruns_params, { name = threads .. " threads", envv_OMP_NUM_THREADS = threads })
end
