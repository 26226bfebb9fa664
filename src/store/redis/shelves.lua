-- The start of every script that touches blocks.
--
-- KEYS[1] is the partition's prefix, which names no key. Cluster runs a script on a missing key only
-- while its slot is not migrating, so no script can find some of its keys gone halfway through.
--
-- A shelf is a sorted set in byte order. An entry is a block's id (16 hex digits), its size (12 digits)
-- and its id hashes.
local P = KEYS[1]
local call = redis.call

-- A full Redis refuses a script's first write if that could take memory, and none after the first.
local function allow_when_full()
  call('DEL', P)
end

local function size_of(entry)
  return tonumber(string.sub(entry, 17, 28))
end

local function entry_on(shelf, id)
  return call('ZRANGEBYLEX', P .. shelf, '[' .. id, '(' .. id .. '~', 'LIMIT', 0, 1)[1]
end

local function put_block(shelf, entry, notes, bodies)
  local id = string.sub(entry, 1, 16)
  call('MSET', P .. 'notes:' .. id, notes, P .. 'bodies:' .. id, bodies)
  call('ZADD', P .. shelf, 0, entry)
  if shelf == 'history' then call('INCRBY', P .. 'history-size', size_of(entry)) end
end

local function drop_block(shelf, entry)
  local id = string.sub(entry, 1, 16)
  call('DEL', P .. 'notes:' .. id, P .. 'bodies:' .. id)
  call('ZREM', P .. shelf, entry)
  if shelf == 'history' then call('DECRBY', P .. 'history-size', size_of(entry)) end
end

