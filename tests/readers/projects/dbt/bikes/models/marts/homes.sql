select new.home, old.city from {{ ref('riders') }} new join {{ ref('riders', v=1) }} old using (email)
