-- One operation on a space. An entry's field is its group's length, a colon, the group and the name.
--   values    a hash of field to value, where the field "bytes" has the size of them all. With group bounds,
--             "keys:" and "bytes:" before a group's length, a colon and the group have the same for each group
--   names     a sorted set of the fields, all with score 0, in which a group or a prefix is a range
--   expiries  a sorted set of the fields by the Unix millisecond at which each expires, or inf
--   groups    only where idle groups end: a sorted set of the groups by the Unix millisecond at which each does
-- The reply is a list that starts with "ok", "full", "group-full", "too-many" or "not-integer".
local values, names, expiries, groups = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local operation, max_keys, max_bytes, evicts = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4] == '1'
local changes, sharded = ARGV[5], ARGV[6] == '1'
local max_group_keys, max_group_bytes = tonumber(ARGV[7]), tonumber(ARGV[8])
local limits_groups = max_group_keys > 0 or max_group_bytes > 0
local group_idle = tonumber(ARGV[9])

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
  if limits_groups then
    for i, field in ipairs(fields) do count_in_group(field, sizes[i], 0) end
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
local function write(field, value, expires)
  local needed = size(field, #value)
  -- Each write drops more than it adds, so expired entries can't pile up.
  reap(4)
  while true do
    local had = stored_size(field)
    local fits = (had > 0 or redis.call('ZCARD', names) < max_keys)
      and (needed <= had or (redis.call('HGET', values, 'bytes') or 0) + needed - had <= max_bytes)
    if limits_groups and overfills_group(field, had, needed) then
      if reap(batch) == 0 then return 'group-full' end
    elseif fits then
      redis.call('HSET', values, field, value)
      if limits_groups then count_in_group(field, had, needed) end
      redis.call('HINCRBY', values, 'bytes', needed - had)
      redis.call('ZADD', names, 0, field)
      redis.call('ZADD', expiries, expires, field)
      changed = true
      announce('=' .. field)
      return 'ok'
    -- What is closest to expiring is evicted first, and nothing for a value that would take half the space.
    elseif needed > max_bytes / 2 or reap(batch) == 0 and (not evicts or drop(redis.call('ZRANGE', expiries, 0, 3)) == 0) then
      return 'full'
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

function operations.set(field, value, ttl)
  return {write(field, value, deadline(ttl))}
end

function operations.swap(field, old, value, ttl)
  if (read(field) or '') ~= old then return {'ok', ''} end
  return {write(field, value, deadline(ttl)), 'swapped'}
end

function operations.incr(field, start, ttl)
  local value, expires = read(field)
  if not value then value, expires = start, deadline(ttl) end
  if #value > 20 then return {'not-integer'} end
  -- Lua's numbers have 53 bits, so Redis does the sum, in a field that no entry can have.
  redis.call('HSET', values, 'sum', value)
  local counted = type(redis.pcall('HINCRBY', values, 'sum', 1)) == 'number'
  value = redis.call('HGET', values, 'sum')
  redis.call('HDEL', values, 'sum')
  if not counted then return {'not-integer'} end
  return {write(field, value, expires), value, string.format('%d', expires == 'inf' and 0 or expires - now)}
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
  return {'ok', reap(batch) == batch and 'more' or ''}
end

-- Where idle groups end, this is the group that the operation is about. A range starts with a bracket.
local group = groups and ARGV[10] and group_of((string.gsub(ARGV[10], '^%[', '')))
if group and tonumber(redis.call('ZSCORE', groups, group) or now + 1) <= now then
  while drop_from(group, batch) > 0 do end
end

local reply = operations[operation](unpack(ARGV, 10))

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
