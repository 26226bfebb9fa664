-- Lists, reads, searches and trims blocks. ARGV[1] names the operation.
local operations = {}

local function locate(id)
  for _, shelf in ipairs({ 'history', 'kept' }) do
    local entry = entry_on(shelf, id)
    if entry then return shelf, entry end
  end
end

-- Gives a block's pins and the length of its notes, or nothing if it is gone.
local function header_of(id)
  local header = call('GETRANGE', block_key(id), 0, 7)
  if #header == 8 then return struct.unpack('>I4I4', header) end
end

local function pins_of(id)
  return header_of(id) or 0
end

function operations.notes(...)
  local parts = { ... }
  for i, id in ipairs(parts) do
    local _, length = header_of(id)
    parts[i] = length ~= nil and call('GETRANGE', block_key(id), 8, 7 + length)
  end
  return parts
end

function operations.list(shelf, command, from, to, limit)
  local blocks = call(command, P .. shelf, from, to, 'LIMIT', 0, limit)
  for i, entry in ipairs(blocks) do
    local id = string.sub(entry, 1, 16)
    blocks[i] = { id, size_of(entry), pins_of(id) }
  end
  return blocks
end

-- Gives the matches, and the id to go on from if there may be more.
function operations.search(shelf, from, limit, hash)
  local entries, found = call('ZREVRANGEBYLEX', P .. shelf, from, '-', 'LIMIT', 0, limit), {}
  for _, entry in ipairs(entries) do
    if string.find(entry, hash, 27, true) then found[#found + 1] = string.sub(entry, 1, 16) end
  end
  return { found, #entries == tonumber(limit) and string.sub(entries[#entries], 1, 16) }
end

function operations.delete(...)
  allow_when_full()
  for _, id in ipairs({ ... }) do
    local shelf, entry = locate(id)
    if shelf and pins_of(id) == 0 then drop_block(shelf, entry) end
  end
  return 1
end

function operations.rewrite(expected_size, shelf, entry, block)
  local id = string.sub(entry, 1, 16)
  local old_shelf, old = locate(id)
  if not old or size_of(old) ~= tonumber(expected_size) then return 0 end
  local pins = pins_of(id)
  allow_when_full()
  drop_block(old_shelf, old)
  if shelf == 'history' or pins > 0 then
    put_block(shelf, entry, block)
    pin(id, pins)
  end
  return 1
end

return operations[ARGV[1]](unpack(ARGV, 2))
