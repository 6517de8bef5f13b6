# Each case is a title, the SQL, and after `=>` the patched SQL, or `same`.
# t.a becomes z unless `renames` says otherwise. `shows` lists the output columns that get a new name.
# The tables are t(id, a, b, k, l), u(id, a, c), v(id, z) and odd, from tests/support/lineage.py.

# title: another table's column, a literal and a comment are left alone
select u.a, 'a' as text /* a */ from u join t on t.id = u.id -- t.a
=> same

# title: a selected column keeps its name for the readers
select a from t
=> select z as a from t

# title: layout, case and comments survive
SELECT  a , -- größe ✓ a
        t.a+1 AS next
FROM "memory"."raw"."t"
=> SELECT  z as a , -- größe ✓ a
        t.z+1 AS next
FROM "memory"."raw"."t"

# title: WHERE and ON
select b from t join v on a = v.id where a > 1
=> select b from t join v on t.z = v.id where t.z > 1

# title: GROUP BY and HAVING
select count(*) as n from t group by a having max(a) > 1 and a < 7
=> select count(*) as n from t group by z having max(z) > 1 and z < 7

# title: QUALIFY and windows
select id, sum(b) over w as s from t window w as (partition by a) qualify rank() over (order by a) < 3
=> select id, sum(b) over w as s from t window w as (partition by z) qualify rank() over (order by z) < 3

# title: ORDER BY and DISTINCT ON
select distinct on (a) b from t order by a, id limit 2
=> select distinct on (z) b from t order by z, id limit 2

# title: a star through CTEs, read by name later
with one as (select * from t), two as (select one.* from one) select a from two
=> with one as (select * from t), two as (select one.* from one) select z as a from two

# title: a star that reaches the output shows the new name
# shows: a -> z
select * from (from t) order by a
=> select * from (from t) order by z

# title: a name given in a CTE is not followed further
with one as (select a from t) select a from one
=> with one as (select z as a from t) select a from one

# title: USING becomes ON
select a, c from t join u using (a)
=> select z as a, c from t join u on t.z = u.a

# title: USING after an ON join
select b, c from v join t on t.id = v.id left join u using (a)
=> select b, c from v join t on t.id = v.id left join u on t.z = u.a

# title: the other keys of a USING are qualified once it no longer merges them
select id, a from t right join u using (id, a)
=> select u.id, a from t right join u on t.id = u.id and t.z = u.a

# title: a chain of USING joins
select a, w.c from u join t using (a) join u as w using (a)
=> select u.a, w.c from u join t on u.a = t.z join u as w on u.a = w.a

# title: one table's star beside USING
# shows: a -> z
select t.*, c from t join u using (a)
=> select t.*, c from t join u on t.z = u.a

# title: USING stays when both sides are renamed
select a, y.b from t x join t y using (a)
=> select z as a, y.b from t x join t y using (z)

# title: a star over USING keeps the merged key
select * from t join u using (id, a)
=> select * from (select id, z as a, b, k, l from t) as t join u using (id, a)

# title: FULL JOIN USING keeps the coalesced key
select a from t full join u using (a)
=> select a from (select z as a from t) as t full join u using (a)

# title: NATURAL JOIN keeps its keys
select b, c from t x natural join u
=> select b, c from (select id, z as a, b, k, l from t) x natural join u

# title: NATURAL JOIN gains no key
select b from t natural join v
=> select b from (select id, z as a, b, k, l from t) as t natural join v

# title: NATURAL JOIN on other columns
select a from t natural join (select id from u) w
=> select z as a from t natural join (select id from u) w

# title: joined twice and qualified by schema
select raw.t.a, again.a as other from raw.t join memory.raw.t again on memory.raw.t.a = again.b
=> select raw.t.z as a, again.z as other from raw.t join memory.raw.t again on memory.raw.t.z = again.b

# title: aliases that swap two names
select a as b, b as a from t order by a, id limit 2
=> select z as b, b as a from t order by a, id limit 2

# title: a column wins over an earlier alias of its name
select a * 2 as a, a + 1 as next from t
=> select z * 2 as a, z + 1 as next from t

# title: an expression without an alias keeps the name that the engine gives it
select a * 2 as a, a + 1 from t
=> select a * 2 as a, a + 1 from (select z as a from t) as t

# title: a CTE named like the table
with t as (select a + 1 as a from t) select a from t
=> with t as (select z + 1 as a from t) select a from t

# title: a CTE that hides the table
with t as (select a from u) select t.a, real.a as real from t, raw.t as real
=> with t as (select a from u) select t.a, real.z as real from t, raw.t as real

# title: a recursive CTE
with recursive r as (select * from t union all select id, a + 1, b, k, l from r where a < 3) select a from r
=> with recursive r as (select * from t union all select id, z + 1, b, k, l from r where z < 3) select z as a from r

# title: UNION
select a from u union select a from t order by a
=> select a from u union select z as a from t order by a

# title: UNION BY NAME with unequal branches
select a, b from t union all by name select c, a from u
=> select z as a, b from t union all by name select c, a from u

# title: UNION BY NAME of stars keeps the columns together
select * from t union all by name select * from u
=> select * from (select id, z as a, b, k, l from t) as t union all by name select * from u

# title: PIVOT
pivot t on k using sum(a) group by b
=> pivot t on k using sum(z) group by b

# title: PIVOT on the column
select * from (select * exclude (l) from t) pivot (sum(b) for a in (1, 2))
=> select * from (select * exclude (l) from t) pivot (sum(b) for z in (1, 2))

# title: a column that passes through a PIVOT
select a, x from t pivot (sum(b) for k in ('x', 'y')) p
=> select z as a, x from t pivot (sum(b) for k in ('x', 'y')) p

# title: PIVOT grouped by the column
pivot t on k using sum(b) group by a
=> pivot (select id, z as a, b, k, l from t) as t on k using sum(b) group by a

# title: UNPIVOT keeps the label
unpivot t on a, b into name n value amount
=> unpivot t on z as a, b into name n value amount

# title: UNPIVOT in its standard form
select id, n, amount from t unpivot (amount for n in (a, b as 'bee'))
=> select id, n, amount from t unpivot (amount for n in (z as a, b as 'bee'))

# title: EXCLUDE
select * exclude (a) from t
=> select * exclude (z) from t

# title: EXCLUDE takes no other table's column with it
select * exclude (a) from t join v using (id)
=> select * exclude (a) from (select id, z as a, b, k, l from t) as t join v using (id)

# title: REPLACE
# shows: a -> z
select * replace (a * 2 as a, a + b as b) from t
=> select * replace (z * 2 as z, z + b as b) from t

# title: RENAME
select * rename (a as first) from t
=> select * rename (z as first) from t

# title: a correlated subquery
select (select max(a) from u where u.a < t.a) as m from t where exists (select * from v where v.id = a)
=> select (select max(a) from u where u.a < t.z) as m from t where exists (select * from v where v.id = t.z)

# title: a lateral subquery and UNNEST
select x, y from t, lateral (select a + 1 as x), unnest([a, b]) n(y) where y > a
=> select x, y from t, lateral (select z + 1 as x), unnest([z, b]) n(y) where y > z

# title: a lambda
select list_transform(l, lambda x: x + a) as m, list_filter(l, lambda a: a > 1) as n from t
=> select list_transform(l, lambda x: x + z) as m, list_filter(l, lambda a: a > 1) as n from t

# title: a lambda's parameter does not capture the new name
select list_transform(l, lambda z: z + a) as m from t
=> select list_transform(l, lambda z: z + t.z) as m from t

# title: a list comprehension
select [x + a for x in l] as m, [a for a in l if a > 1] as n from t
=> select [x + z for x in l] as m, [a for a in l if a > 1] as n from t

# title: quoted, reserved and non-ASCII names
# renames: odd.Mixed Case -> mixed, odd.order -> select, odd.größe -> Größe 2, odd.Upper -> say "x"
select "Mixed Case", "order", größe, UPPER from odd order by "order" + 1
=> select mixed as "Mixed Case", "select" as "order", "Größe 2" as größe, "say ""x""" as "Upper" from odd order by "select" + 1

# title: another letter case
select A, T."A" + 1 as next from T
=> select z as a, T.z + 1 as next from T

# title: the new name exists in a joined table
select a, z from t join v on t.id = v.id
=> select t.z as a, v.z from t join v on t.id = v.id

# title: the new name exists in a joined table, under a star
# shows: a -> z, z -> z_1
select * from t join v using (id)
=> same

# title: the new name is an alias in the select list
select b as z from t order by a, id limit 2
=> select b as z from t order by t.z, id limit 2

# title: the new name would capture a reference to an alias
select b + 1 as z, z + a as total from t
=> select b + 1 as z, z + a as total from (select z as a, b from t) as t

# title: the new name would capture a reference to an outer table
select (select max(b) from t where b > z) as m from v
=> select (select max(b) from t where b > v.z) as m from v

# title: two columns swap names
# renames: t.a -> b, t.b -> a
select a, b - a as gap from t order by b, id limit 3
=> select b as a, a - b as gap from t order by t.a, id limit 3

# title: renames in two tables at once
# renames: t.a -> z, u.a -> y, u.c -> a
select t.a, c from t join u on t.a = u.a
=> select t.z as a, a as c from t join u on t.z = u.y

# title: a struct's member is not a column
# renames: odd.s -> r, t.a -> z
select s.a, odd.s.n, s['a'] + t.a as total, {'a': t.a} as packed from odd, t
=> select r.a, odd.r.n, r['a'] + t.z as total, {'a': t.z} as packed from odd, t

# title: a JSON arrow that parses as a lambda
# renames: odd.j -> doc
select json_type(j -> 'k') as type, j ->> 'k' as k from odd
=> select json_type(doc -> 'k') as type, doc ->> 'k' as k from odd

# title: a function called with a dot
select a.abs() as size from t
=> select z.abs() as size from t

# title: a column that sqlglot takes for a date part
# renames: odd.unit -> grain
select date_trunc(unit, day) as start from odd
=> select date_trunc(unit, day) as start from (select grain as unit, day from odd) as odd

# title: a date part is not the column of that name
# renames: odd.day -> sold_on
select extract(day from day) as d, day + interval 1 day as next from odd
=> select extract(day from sold_on) as d, sold_on + interval 1 day as next from odd

# title: names that become data are kept
select to_json(t) as whole, struct_pack(a) as packed from t
=> select to_json(t) as whole, struct_pack(a) as packed from (select id, z as a, b, k, l from t) as t

# title: a list of column aliases hides the name
select a from t as x(a, other)
=> same

# title: a semi join's right side is out of scope after ON
select a from t semi join u on u.id = t.id
=> select z as a from t semi join u on u.id = t.id

# title: joins in brackets
select t.a from v join (t join u on t.a = u.a) on v.id = t.a
=> select t.z as a from v join (t join u on t.z = u.a) on v.id = t.z

# title: FROM first
from t select a where a > 1
=> from t select z as a where z > 1

# title: COLUMNS with a list of names
select columns(['a', 'b']) from t
=> select columns(['a', 'b']) from (select id, z as a, b, k, l from t) as t

# title: a name that occurs twice in a subquery keeps its number
select a, a_1 from (select * from u, t)
=> select a, a_1 from (select * from u, (select id, z as a from t) as t)

# title: a USING key wins over a third table's column
select a from u join u as w using (a) join t on t.id = u.id
=> same

# title: a table's alias wins over an outer column of that name
select (select max(to_json(a)) from v a) as whole from t
=> select (select max(to_json(a)) from v a) as whole from (select z as a from t) as t

# title: USING between two tables of one name cannot become ON
select c from t join (select a, c from u) t using (a)
=> select c from (select z as a from t) as t join (select a, c from u) t using (a)

# title: a branch of UNION BY NAME cannot hold the new name twice
select *, 1 as z from t union all by name select c from u
=> select *, 1 as z from (select id, z as a, b, k, l from t) as t union all by name select c from u
