-- For wrk: posts the bodies in a file in turn, and prints the totals as JSON. A zero byte ends each body.
-- A second argument, which no other run may share, gives every request a new Idempotency-Key.
local requests, sent, run = {}, 0, nil

function init(args)
  run = args[2]
  for body in io.open(args[1], "rb"):read("*a"):gmatch("(%Z+)%z") do
    local request = wrk.format("POST", nil, nil, body)
    requests[#requests + 1] = run and {request:match("^(.-\r\n)(.*)$")} or request
  end
  math.randomseed(os.time())
end

function request()
  sent = sent + 1
  local request = requests[sent % #requests + 1]
  if not run then
    return request
  end
  -- Keys come in no order, as UUIDs do.
  local header = string.format("Idempotency-Key: %08x-%s-%d\r\n", math.random(2 ^ 30), run, sent)
  return request[1] .. header .. request[2]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('\n{"requests": %d, "seconds": %f, "p99": %f, "errors": %d}\n',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
