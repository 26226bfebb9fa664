-- What concerns the store as a whole: its format, its health and its documents. ARGV[1] names the operation.
local operations = {}

-- A command that an ACL denies would stop a commit halfway.
local COMMANDS = {
  { 'MGET', P }, { 'MSET', P, '' }, { 'DEL', P }, { 'EXISTS', P }, { 'GET', P }, { 'INCRBY', P, 1 },
  { 'DECRBY', P, 1 }, { 'PEXPIRE', P, 1 }, { 'HGET', P, '' }, { 'HMGET', P, '' }, { 'HGETALL', P },
  { 'HSET', P, '', '' }, { 'HDEL', P, '' }, { 'HINCRBY', P, '', 1 }, { 'SADD', P, '' }, { 'SREM', P, '' },
  { 'SMEMBERS', P }, { 'ZADD', P, 0, '' }, { 'ZREM', P, '' }, { 'ZRANGE', P, 0, 0 },
  { 'ZRANGEBYLEX', P, '-', '+' }, { 'ZREVRANGEBYLEX', P, '+', '-' }, { 'ZRANGEBYSCORE', P, 0, 0 },
  { 'GETRANGE', P, 0, 0 }, { 'BITFIELD', P, 'INCRBY', 'u32', 0, 1 },
}

function operations.denied()
  local denied = {}
  for _, command in ipairs(redis.acl_check_cmd and COMMANDS or {}) do
    if not redis.acl_check_cmd(unpack(command)) then denied[#denied + 1] = command[1] end
  end
  return denied
end

-- Gives the format and partition count, which the first process to come fixes.
function operations.settle(format, partitions)
  if call('EXISTS', P .. 'meta') == 0 then
    allow_when_full()
    call('HSET', P .. 'meta', 'format', format, 'partitions', partitions)
  end
  return call('HMGET', P .. 'meta', 'format', 'partitions')
end

function operations.forget_writers(before)
  local writers = call('HGETALL', P .. 'writers')
  for i = 1, #writers, 2 do
    if tonumber(string.sub(writers[i + 1], 1, 12), 16) < tonumber(string.sub(before, 1, 12), 16) then
      call('HDEL', P .. 'writers', writers[i])
    end
  end
  return 1
end

-- Fails as a commit would.
function operations.probe()
  return call('INCRBY', P .. 'probes', 1)
end

-- Replaces each name in the list with its document.
local function read_documents(collection, documents)
  for i, name in ipairs(documents) do
    local version, value = unpack(call('HMGET', P .. 'documents:' .. collection, 'version:' .. name, 'value:' .. name))
    documents[i] = { name, version, value }
  end
  return documents
end

function operations.documents(collection, from, to)
  return read_documents(collection, call('ZRANGEBYLEX', P .. 'document-names:' .. collection, from, to))
end

function operations.documents_since(collection, revision)
  local versions = P .. 'document-versions:' .. collection
  return read_documents(collection, call('ZRANGEBYSCORE', versions, '(' .. revision, '+inf'))
end

function operations.write_document(collection, name, expected, value)
  local documents, names = P .. 'documents:' .. collection, P .. 'document-names:' .. collection
  local versions = P .. 'document-versions:' .. collection
  if (call('HGET', documents, 'version:' .. name) or '0') ~= expected then return false end
  -- An operator must be able to resume a destination, to drain a full Redis.
  allow_when_full()
  local version = call('HINCRBY', P .. 'revisions', collection, 1)
  if value then
    call('HSET', documents, 'version:' .. name, version, 'value:' .. name, value)
    call('ZADD', names, 0, name)
    call('ZADD', versions, version, name)
  else
    call('HDEL', documents, 'version:' .. name, 'value:' .. name)
    call('ZREM', names, name)
    call('ZREM', versions, name)
  end
  return version
end

return operations[ARGV[1]](unpack(ARGV, 2))
