-- One operation on a space. An entry's field is its group's length, a colon, the group and the name.
--   values    a hash of field to value, where the field "bytes" has the size of them all. With group bounds,
--             "keys:" and "bytes:" before a group's length, a colon and the group have the same for each group
--   names     a sorted set of the fields, all with score 0, in which a group or a prefix is a range
--   expiries  a sorted set of the fields by the Unix millisecond at which each expires, or inf
--   owners    a hash of field to the size that was counted for it, a space and its owner. "keys:" and "bytes:" before
--             an owner have its totals, and "cursor" is how far correct_owners has got
--   groups    only where idle groups end: a sorted set of the groups by the Unix millisecond at which each does
-- The reply is a list that starts with "ok", "full", "over-share", "group-full", "too-many" or "not-integer".
local values, names, expiries, owners, groups = unpack(KEYS)
local operation, max_keys, max_bytes, evicts = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4] == '1'
local changes, sharded = ARGV[5], ARGV[6] == '1'
local max_group_keys, max_group_bytes = tonumber(ARGV[7]), tonumber(ARGV[8])
local limits_groups = max_group_keys > 0 or max_group_bytes > 0
local group_idle = tonumber(ARGV[9])
-- An owner who holds more than a share may fill the space only up to the ceiling.
local key_share, key_ceiling, byte_share, byte_ceiling = tonumber(ARGV[10]), tonumber(ARGV[11]), tonumber(ARGV[12]), tonumber(ARGV[13])
local first_operand = 14

-- The most entries that one step drops, so that other clients are not kept waiting.
local batch = 500
-- An entry's share of the three structures.
local bookkeeping = 128

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local changed = false

local function size(field, length)
  return length > 0 and bookkeeping + #field + length or 0
end

local function stored_size(field)
  return size(field, redis.call('HSTRLEN', values, field))
end

-- Gives the start of a field, which is the same for all of its group.
local function group_of(field)
  local length = string.match(field, '^%d+')
  return string.sub(field, 1, #length + 1 + length)
end

-- Records that an entry's size went from had to has, where 0 means that there is none.
local function count_in_group(field, had, has)
  if had == has then return end
  local group = group_of(field)
  local added = had == 0 and 1 or has == 0 and -1 or 0
  if redis.call('HINCRBY', values, 'keys:' .. group, added) > 0 then
    redis.call('HINCRBY', values, 'bytes:' .. group, has - had)
  else
    redis.call('HDEL', values, 'keys:' .. group, 'bytes:' .. group)
    if groups then redis.call('ZREM', groups, group) end
  end
end

local function overfills_group(field, had, needed)
  local group = group_of(field)
  local held = redis.call('HMGET', values, 'keys:' .. group, 'bytes:' .. group)
  return max_group_keys > 0 and had == 0 and tonumber(held[1] or 0) >= max_group_keys
    or max_group_bytes > 0 and needed > had and (held[2] or 0) + needed - had > max_group_bytes
end

-- Gives an entry's owner and the size that was counted for it, or nothing.
local function owner_of(field)
  local counted, owner = string.match(redis.call('HGET', owners, field) or '', '^(%d+) (.*)$')
  return owner, tonumber(counted)
end

-- Gives the keys and bytes of an owner.
local function held_by(owner)
  local held = redis.call('HMGET', owners, 'keys:' .. owner, 'bytes:' .. owner)
  return tonumber(held[1] or 0), tonumber(held[2] or 0)
end

local function count_for_owner(owner, keys, bytes)
  if redis.call('HINCRBY', owners, 'keys:' .. owner, keys) > 0 then
    redis.call('HINCRBY', owners, 'bytes:' .. owner, bytes)
  else
    redis.call('HDEL', owners, 'keys:' .. owner, 'bytes:' .. owner)
  end
end

-- Counts an entry of this size against an owner, or with nil against nobody.
local function set_owner(field, owner, has)
  local old_owner, counted = owner_of(field)
  if owner == old_owner and (not owner or has == counted) then return end
  if old_owner then count_for_owner(old_owner, -1, -counted) end
  if owner then
    count_for_owner(owner, 1, has)
    redis.call('HSET', owners, field, has .. ' ' .. owner)
  else
    redis.call('HDEL', owners, field)
  end
end

-- A replica of the first release changes and drops entries without counting that for their owners. This checks the
-- next batch of them, and reports whether any was wrong.
local function correct_owners()
  local scan = redis.call('HSCAN', owners, redis.call('HGET', owners, 'cursor') or 0, 'MATCH', '[0-9]*', 'COUNT', batch)
  local cursor, found, corrected = scan[1], scan[2], false
  for i = 1, #found, 2 do
    local field = found[i]
    local has, owner, counted = stored_size(field), owner_of(field)
    if owner and has ~= counted then
      set_owner(field, has > 0 and owner or nil, has)
      corrected, changed = true, true
    end
  end
  if cursor == '0' then
    redis.call('HDEL', owners, 'cursor')
  else
    redis.call('HSET', owners, 'cursor', cursor)
    changed = true
  end
  return corrected
end

-- Gives the status that refuses a write for lack of room in the space, or nothing. Bounds.check in Go does the same.
local function refusal(field, owner, had, needed)
  if needed <= had then return end
  local keys = had == 0 and redis.call('ZCARD', names) + 1 or 0
  local bytes = (redis.call('HGET', values, 'bytes') or 0) + needed - had
  local held_keys, held_bytes = 0, 0
  if owner and not evicts and (keys > key_ceiling or bytes > byte_ceiling) then
    local old_owner, counted = owner_of(field)
    held_keys, held_bytes = held_by(owner)
    held_keys, held_bytes = held_keys + 1, held_bytes + needed - (old_owner == owner and counted or 0)
  end
  if keys > max_keys then return 'full' end
  if keys > key_ceiling and held_keys > key_share then return 'over-share' end
  if bytes > max_bytes then return 'full' end
  if bytes > byte_ceiling and held_bytes > byte_share then return 'over-share' end
end

-- Gives up to count entries to evict, from the hundred that are closest to expiring. Those of owners within their
-- shares are taken only if there are no others.
local function to_evict(count)
  local candidates, chosen = redis.call('ZRANGE', expiries, 0, 99), {}
  for _, field in ipairs(candidates) do
    local owner = owner_of(field)
    local keys, bytes = math.huge, 0
    if owner then keys, bytes = held_by(owner) end
    if keys > key_share or bytes > byte_share then chosen[#chosen + 1] = field end
    if #chosen == count then break end
  end
  return #chosen > 0 and chosen or {unpack(candidates, 1, math.min(count, #candidates))}
end

local function drop(fields)
  if #fields == 0 then return 0 end
  local freed = 0
  local sizes = {}
  for i, field in ipairs(fields) do
    sizes[i] = stored_size(field)
    freed = freed + sizes[i]
  end
  -- This comes first: a Redis that is out of memory lets a script write on only if it began with a delete.
  redis.call('HDEL', values, unpack(fields))
  for i, field in ipairs(fields) do
    if limits_groups then count_in_group(field, sizes[i], 0) end
    set_owner(field, nil)
  end
  redis.call('ZREM', names, unpack(fields))
  redis.call('ZREM', expiries, unpack(fields))
  if freed > 0 then redis.call('HINCRBY', values, 'bytes', -freed) end
  changed = true
  return #fields
end

-- Drops up to count entries of a group. They come first in names from the group's start on.
local function drop_from(group, count)
  local held = tonumber(redis.call('HGET', values, 'keys:' .. group) or 0)
  return drop(redis.call('ZRANGEBYLEX', names, '[' .. group, '+', 'LIMIT', 0, math.min(count, held)))
end

-- Drops up to count entries that have expired, or whose groups have.
local function reap(count)
  local dropped = drop(redis.call('ZRANGEBYSCORE', expiries, '-inf', now, 'LIMIT', 0, count))
  for _, group in ipairs(groups and redis.call('ZRANGEBYSCORE', groups, '-inf', now, 'LIMIT', 0, count) or {}) do
    if dropped < count then dropped = dropped + drop_from(group, count - dropped) end
  end
  return dropped
end

-- Tells the replicas that watch this space, if there are any, of a change: "=" and a field, or "^" and the start of many.
-- A user who may not use channels can still write.
local function announce(change)
  local listeners = redis.pcall('PUBSUB', sharded and 'SHARDNUMSUB' or 'NUMSUB', changes)
  if listeners[2] ~= 0 then redis.pcall(sharded and 'SPUBLISH' or 'PUBLISH', changes, change) end
end

local function deadline(ttl)
  return ttl == '0' and 'inf' or now + ttl
end

-- Gives a live entry's value and deadline.
local function read(field)
  local expires = redis.call('ZSCORE', expiries, field)
  if expires and (expires == 'inf' or tonumber(expires) > now) then
    return redis.call('HGET', values, field), expires
  end
  return false
end

-- Gives the status of the reply.
local function write(field, value, expires, writer)
  local needed = size(field, #value)
  -- Each write drops more than it adds, so expired entries can't pile up.
  reap(4)
  -- This many always make room for the value. A space that is far over a lowered limit shrinks over many writes, so
  -- that none keeps other clients waiting.
  local evicted, max_evicted = 0, evicts and batch + needed / bookkeeping or 0
  while true do
    local had = stored_size(field)
    local owner = writer ~= '' and writer or had > 0 and owner_of(field) or nil
    local refused = refusal(field, owner, had, needed)
    if limits_groups and overfills_group(field, had, needed) then
      if reap(batch) == 0 then return 'group-full' end
    elseif not refused then
      redis.call('HSET', values, field, value)
      if limits_groups then count_in_group(field, had, needed) end
      set_owner(field, owner, needed)
      redis.call('HINCRBY', values, 'bytes', needed - had)
      redis.call('ZADD', names, 0, field)
      redis.call('ZADD', expiries, expires, field)
      changed = true
      announce('=' .. field)
      return 'ok'
    -- Nothing is evicted for a value that would take half the space.
    elseif needed > max_bytes / 2 then
      return refused
    elseif reap(batch) == 0 then
      local dropped = evicted < max_evicted and drop(to_evict(4 + math.floor(evicted / 8))) or 0
      if dropped == 0 then return refused end
      evicted = evicted + dropped
    end
  end
end

local operations = {}

function operations.get(field)
  return {'ok', read(field) or ''}
end

function operations.touch(field, ttl)
  local value = read(field)
  if value then
    redis.call('ZADD', expiries, deadline(ttl), field)
    changed = true
  end
  return {'ok', value or ''}
end

function operations.set(field, value, ttl, owner)
  return {write(field, value, deadline(ttl), owner)}
end

function operations.swap(field, old, value, ttl, owner)
  if (read(field) or '') ~= old then return {'ok', ''} end
  return {write(field, value, deadline(ttl), owner), 'swapped'}
end

function operations.incr(field, start, ttl, owner)
  local value, expires = read(field)
  if not value then value, expires = start, deadline(ttl) end
  if #value > 20 then return {'not-integer'} end
  -- Lua's numbers have 53 bits, so Redis does the sum, in a field that no entry can have.
  redis.call('HSET', values, 'sum', value)
  local counted = type(redis.pcall('HINCRBY', values, 'sum', 1)) == 'number'
  value = redis.call('HGET', values, 'sum')
  redis.call('HDEL', values, 'sum')
  if not counted then return {'not-integer'} end
  return {write(field, value, expires, owner), value, string.format('%d', expires == 'inf' and 0 or expires - now)}
end

function operations.delete(field)
  drop({field})
  announce('=' .. field)
  return {'ok'}
end

function operations.list(from, to, most, most_bytes)
  local reply, left, room = {'ok'}, tonumber(most), tonumber(most_bytes)
  repeat
    local fields = redis.call('ZRANGEBYLEX', names, from, to, 'LIMIT', 0, batch)
    for _, field in ipairs(fields) do
      local value = read(field)
      if value then
        left, room = left - 1, room - #value
        if left < 0 or room < 0 then return {'too-many'} end
        reply[#reply + 1] = field
        reply[#reply + 1] = value
      end
      from = '(' .. field
    end
  until #fields < batch
  return reply
end

function operations.clear(from, to, change)
  while drop(redis.call('ZRANGEBYLEX', names, from, to, 'LIMIT', 0, batch)) > 0 do end
  announce(change)
  return {'ok'}
end

function operations.clear_all()
  redis.call('UNLINK', unpack(KEYS))
  announce('^')
  return {'ok'}
end

function operations.len()
  return {'ok', tostring(redis.call('ZCARD', names))}
end

function operations.sweep()
  -- The sweep is also the probe after a failure, so it must fail on a Redis that is read-only.
  redis.call('HDEL', values, 'sum')
  return {'ok', (reap(batch) == batch or correct_owners()) and 'more' or ''}
end

-- Where idle groups end, this is the group that the operation is about. A range starts with a bracket.
local group = groups and ARGV[first_operand] and group_of((string.gsub(ARGV[first_operand], '^%[', '')))
if group and tonumber(redis.call('ZSCORE', groups, group) or now + 1) <= now then
  while drop_from(group, batch) > 0 do end
end

local reply = operations[operation](unpack(ARGV, first_operand))

if group and operation ~= 'get' and operation ~= 'list' and operation ~= 'clear' and redis.call('HEXISTS', values, 'keys:' .. group) == 1 then
  redis.call('ZADD', groups, now + group_idle, group)
  changed = true
end

-- The keys expire with their last entry or group, so nothing stays when no replica is left to sweep.
if changed then
  local last = redis.call('ZRANGE', groups or expiries, -1, -1, 'WITHSCORES')[2]
  for _, key in ipairs(KEYS) do
    if not last then
      redis.call('UNLINK', key)
    elseif last == 'inf' then
      redis.call('PERSIST', key)
    else
      redis.call('PEXPIREAT', key, string.format('%d', last))
    end
  end
end
return reply
