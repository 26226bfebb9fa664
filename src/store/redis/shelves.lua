-- The start of every script that touches blocks.
--
-- KEYS[1] is the partition's prefix, which names no key. Cluster runs a script on a missing key only
-- while its slot is not migrating, so no script can find some of its keys gone halfway through.
--
-- A shelf is a sorted set in byte order. An entry is a block's id (16 hex digits), its size (10 digits)
-- and its id hashes.
--
-- A block is one string, since each key costs about 100 bytes: its pins and the length of its notes, in
-- four bytes each, then its notes and its bodies.
local P = KEYS[1]
local call = redis.call

-- A full Redis refuses a script's first write if that could take memory, and none after the first.
local function allow_when_full()
  call('DEL', P)
end

local function size_of(entry)
  return tonumber(string.sub(entry, 17, 26))
end

local function entry_on(shelf, id)
  return call('ZRANGEBYLEX', P .. shelf, '[' .. id, '(' .. id .. '~', 'LIMIT', 0, 1)[1]
end

local function block_key(id)
  return P .. 'block:' .. id
end

-- Gives its pins, which stop at zero. The block must exist.
local function pin(id, change)
  return call('BITFIELD', block_key(id), 'OVERFLOW', 'SAT', 'INCRBY', 'u32', 0, change)[1]
end

local function put_block(shelf, entry, block)
  call('MSET', block_key(string.sub(entry, 1, 16)), block)
  call('ZADD', P .. shelf, 0, entry)
  if shelf == 'history' then call('INCRBY', P .. 'history-size', size_of(entry)) end
end

local function drop_block(shelf, entry)
  call('DEL', block_key(string.sub(entry, 1, 16)))
  call('ZREM', P .. shelf, entry)
  if shelf == 'history' then call('DECRBY', P .. 'history-size', size_of(entry)) end
end

