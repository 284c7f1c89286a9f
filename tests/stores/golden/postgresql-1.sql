CREATE TABLE public.google_interactions_store_heads (
    digest bytea NOT NULL,
    id_start bytea NOT NULL,
    revision bigint NOT NULL,
    turn_count integer NOT NULL,
    id bytea NOT NULL
);
CREATE TABLE public.google_interactions_store_layout (
    version integer NOT NULL
);
CREATE TABLE public.google_interactions_store_turns (
    digest bytea NOT NULL,
    "position" integer NOT NULL,
    data bytea NOT NULL
);
INSERT INTO public.google_interactions_store_heads VALUES ('\x728427137a75c38bb692751230cf43add48b9c3308471202c1db406b2fe9b7bf', '\xc3a92f31', 1, 2, '\xc3a92f31');
INSERT INTO public.google_interactions_store_heads VALUES ('\x1185f37d33b0f89e331f101a51bb8e51165c7efda15950b86a3ebcbb363f898e', '\x', 2, 0, '\x');
INSERT INTO public.google_interactions_store_layout VALUES (1);
INSERT INTO public.google_interactions_store_turns VALUES ('\x728427137a75c38bb692751230cf43add48b9c3308471202c1db406b2fe9b7bf', 0, '\x6f6e65');
INSERT INTO public.google_interactions_store_turns VALUES ('\x728427137a75c38bb692751230cf43add48b9c3308471202c1db406b2fe9b7bf', 1, '\x74776f');
ALTER TABLE ONLY public.google_interactions_store_heads
    ADD CONSTRAINT google_interactions_store_heads_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.google_interactions_store_layout
    ADD CONSTRAINT google_interactions_store_layout_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.google_interactions_store_turns
    ADD CONSTRAINT google_interactions_store_turns_pkey PRIMARY KEY (digest, "position");
CREATE INDEX google_interactions_store_ids ON public.google_interactions_store_heads USING btree (id_start);
