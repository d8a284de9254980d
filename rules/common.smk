def frames_call(shape):
    return call(
        "data.prepare:prepare_frames",
        watch=lambda w: plan[w].frames_digest,
        sources=lambda w: plan[w].frames,
        labelled=lambda w: plan[w].held_out_source,
        shape=shape,
        settings=lambda w: plan[w].prepare,
    )


def labelled_call(shape):
    return call(
        "data.prepare:prepare_labelled",
        watch=lambda w: plan[w].labelled_digest,
        source=lambda w: plan[w].labelled,
        shape=shape,
        held_out_share=study.prepare.held_out_share,
        screening=lambda w: plan[w].prepare.screen,
    )


def dataset_parts(folder):
    """The job writes images/ and masks/ beside these."""
    return [f"{folder}/{file}" for file in ("classes.json", "dataset.json", "manifest.csv")]


def painter_call(settings):
    return call(
        "critic.game:train_painter",
        watch=lambda w: model_digest(settings.critic),
        shape=lambda w: plan[w].shape,
        settings=settings,
        seed=study.seed,
    )


def clips_call(function, **arguments):
    return call(
        f"clips.stage:{function}",
        watch=lambda w: plan.recipe(w).watched,
        batch_size=study.translate.batch_size,
        builder=lambda w: plan.recipe(w).method.builder,
        options=lambda w: plan.recipe(w).options,
        **arguments,
    )
