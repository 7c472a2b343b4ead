-- The script of the first release, whose data every later one must open, and whose replicas may run beside it.
-- One operation on a space. An entry's field is its group's length, a colon, the group and the name.
--   values    a hash of field to value, where the field "bytes" has the size of them all
--   names     a sorted set of the fields, all with score 0, in which a group or a prefix is a range
--   expiries  a sorted set of the fields by the Unix millisecond at which each expires, or inf
-- The reply is a list that starts with "ok", "full", "too-many" or "not-integer".
local values, names, expiries = KEYS[1], KEYS[2], KEYS[3]
local operation, max_keys, max_bytes, evicts = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4] == '1'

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

local function drop(fields)
  if #fields == 0 then return 0 end
  local freed = 0
  for _, field in ipairs(fields) do freed = freed + stored_size(field) end
  redis.call('HDEL', values, unpack(fields))
  redis.call('ZREM', names, unpack(fields))
  redis.call('ZREM', expiries, unpack(fields))
  if freed > 0 then redis.call('HINCRBY', values, 'bytes', -freed) end
  changed = true
  return #fields
end

local function reap(count)
  return drop(redis.call('ZRANGEBYSCORE', expiries, '-inf', now, 'LIMIT', 0, count))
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

-- Gives false if there is no room.
local function write(field, value, expires)
  local needed = size(field, #value)
  -- Each write drops more than it adds, so expired entries can't pile up.
  reap(4)
  while true do
    local had = stored_size(field)
    local fits = (had > 0 or redis.call('ZCARD', names) < max_keys)
      and (needed <= had or (redis.call('HGET', values, 'bytes') or 0) + needed - had <= max_bytes)
    if fits then
      redis.call('HSET', values, field, value)
      redis.call('HINCRBY', values, 'bytes', needed - had)
      redis.call('ZADD', names, 0, field)
      redis.call('ZADD', expiries, expires, field)
      changed = true
      return true
    end
    -- What is closest to expiring is evicted first, and nothing for a value that would take half the space.
    if needed > max_bytes / 2 or reap(batch) == 0 and (not evicts or drop(redis.call('ZRANGE', expiries, 0, 3)) == 0) then
      return false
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
  return {write(field, value, deadline(ttl)) and 'ok' or 'full'}
end

function operations.swap(field, old, value, ttl)
  if (read(field) or '') ~= old then return {'ok', ''} end
  return {write(field, value, deadline(ttl)) and 'ok' or 'full', 'swapped'}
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
  return {write(field, value, expires) and 'ok' or 'full', value, string.format('%d', expires == 'inf' and 0 or expires - now)}
end

function operations.delete(field)
  drop({field})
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

function operations.clear(from, to)
  while drop(redis.call('ZRANGEBYLEX', names, from, to, 'LIMIT', 0, batch)) > 0 do end
  return {'ok'}
end

function operations.clear_all()
  redis.call('UNLINK', values, names, expiries)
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

local reply = operations[operation](unpack(ARGV, 5))

-- The three keys expire with their last entry, so nothing stays when no replica is left to sweep.
if changed then
  local last = redis.call('ZRANGE', expiries, -1, -1, 'WITHSCORES')[2]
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
