-- Applies one commit. Redis does not roll a script back, so every check comes before the first write.
-- Gives 1 if the commit is applied, or else a list: index, whether reserved and current record, for
-- each write that failed its check.
local writer, attempt, id, drains, versions, reserves, entry, block = unpack(ARGV, 1, 8)
local RESERVE_MS, ABSENT = 40, '\0\0\0\0\0\0\0\0'

-- The other arguments are runs, each led by its length. An empty run ends a section.
local at = 9
local function run()
  local first, last = at + 1, at + tonumber(ARGV[at])
  at = last + 1
  if last >= first then return first, last end
end

-- The writer's last applied commit, then the last attempt that was answered.
local seen = call('HGET', P .. 'writers', writer) or '00000000000000000'
local applied = string.sub(seen, 1, 16)
if applied == id then
  -- A write, so that the WAIT that follows covers the earlier attempt.
  allow_when_full()
  call('HSET', P .. 'writers', writer, seen)
  return 1
end
if tonumber(string.sub(seen, 17)) >= tonumber(attempt) then
  return redis.error_reply('ERR this attempt at a commit was given up')
end

local now, holders
local function now_ms()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
local reservations = call('HGETALL', P .. 'reserved')
for i = 1, #reservations, 2 do
  now, holders = now or now_ms(), holders or {}
  local holder, since = string.sub(reservations[i + 1], 1, 16), tonumber(string.sub(reservations[i + 1], 17))
  holders[reservations[i]] = math.abs(now - since) < RESERVE_MS and holder
end

local conflicts, wanted, used, index = {}, {}, {}, 0
for first, last in run do
  local records = call('MGET', unpack(ARGV, first, last))
  for i = 1, last - first + 1 do
    local record, key = records[i], ARGV[first + i - 1]
    local holder = holders and holders[key]
    local held = holder and holder ~= writer
    if held or (record and string.sub(record, 1, 8) or ABSENT) ~= string.sub(versions, index * 8 + 1, index * 8 + 8) then
      conflicts[#conflicts + 1] = { index, held and 1 or 0, record }
      if not held and string.byte(reserves, index + 1) == 1 then wanted[#wanted + 1] = key end
    elseif holder then
      used[key] = true
    end
    index = index + 1
  end
end

local fails = #conflicts > 0 or (entry ~= '' and call('EXISTS', block_key(id)) == 1)
if drains == '1' then allow_when_full() end
call('HSET', P .. 'writers', writer, (fails and applied or id) .. attempt)
if fails then
  for _, key in ipairs(wanted) do
    now = now or now_ms()
    call('HSET', P .. 'reserved', key, writer .. string.format('%d', now))
  end
  if #wanted > 0 then call('PEXPIRE', P .. 'reserved', RESERVE_MS) end
  return conflicts
end
for key, holder in pairs(holders or {}) do
  if used[key] or not holder then call('HDEL', P .. 'reserved', key) end
end

-- Records, pages, names and due entries, as whole commands.
for first, last in run do
  call(unpack(ARGV, first, last))
end

for first in run do
  local queue, family, group = unpack(ARGV, first, first + 2)
  local heads, due = P .. 'heads:' .. family, call('ZRANGE', queue, 0, 0, 'WITHSCORES')[2]
  if due then
    if call('ZADD', heads, due, group) == 1 then call('SADD', P .. 'families', family) end
  elseif call('ZREM', heads, group) == 1 and call('EXISTS', heads) == 0 then
    call('SREM', P .. 'families', family)
  end
end

if entry ~= '' then put_block('history', entry, block) end
for first in run do
  local pinned = ARGV[first]
  if call('EXISTS', block_key(pinned)) == 1 and pin(pinned, ARGV[first + 1]) == 0 then
    local kept = entry_on('kept', pinned)
    if kept then drop_block('kept', kept) end
  end
end

for first in run do
  if call('HINCRBY', P .. 'counters', ARGV[first], ARGV[first + 1]) == 0 then
    call('HDEL', P .. 'counters', ARGV[first])
  end
end
return 1
