import chatkit_django.models.fields
import chatkit_django.protocol.values
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Event',
            fields=[
                ('pk', models.CompositePrimaryKey('session_id', 'number', blank=True, editable=False, primary_key=True, serialize=False)),
                ('session_id', models.BigIntegerField()),
                ('number', models.BigIntegerField()),
                ('run_uid', models.CharField(blank=True, max_length=128)),
                ('type', models.CharField(max_length=16)),
                ('body', models.TextField()),
                ('stored_at', models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name='Message',
            fields=[
                ('id', models.UUIDField(default=chatkit_django.protocol.values.new_key, primary_key=True, serialize=False)),
                ('uid', models.CharField(max_length=128, verbose_name='public id')),
                ('role', models.CharField(choices=[('system', 'system'), ('user', 'user'), ('assistant', 'assistant')], max_length=9)),
                ('position', models.BigIntegerField()),
                ('opens_turn', models.BooleanField(default=False)),
                ('metadata', chatkit_django.models.fields.ExactJSONField(blank=True, null=True)),
                ('size', models.BigIntegerField(default=0)),
                ('superseded', models.BooleanField(default=False)),
                ('withheld', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name='Tombstone',
            fields=[
                ('digest', models.UUIDField(primary_key=True, serialize=False)),
                ('last_event_id', models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name='Allowance',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('account', models.CharField(max_length=255)),
                ('action', models.CharField(max_length=16)),
                ('recent', chatkit_django.models.fields.ExactJSONField(default=list)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('account', 'action'), name='chatkit_allowance_once')],
            },
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.UUIDField(default=chatkit_django.protocol.values.new_key, primary_key=True, serialize=False)),
                ('uid', models.CharField(max_length=128, verbose_name='public id')),
                ('account', models.CharField(max_length=255)),
                ('origin', models.CharField(choices=[('send', 'send'), ('edit', 'edit'), ('regenerate', 'regenerate')], max_length=10)),
                ('status', models.CharField(choices=[('queued', 'queued'), ('running', 'running'), ('waiting', 'waiting'), ('completed', 'completed'), ('failed', 'failed'), ('interrupted', 'interrupted')], default='queued', max_length=11)),
                ('phase', models.CharField(choices=[('queued', 'queued'), ('thinking', 'thinking'), ('answering', 'answering'), ('tool', 'tool'), ('waiting', 'waiting'), ('done', 'done')], default='queued', max_length=9)),
                ('superseded', models.BooleanField(default=False)),
                ('input', chatkit_django.models.fields.ExactJSONField()),
                ('message_uid', models.CharField(max_length=128)),
                ('target_uid', models.CharField(blank=True, max_length=128)),
                ('context', chatkit_django.models.fields.ExactJSONField(blank=True, null=True)),
                ('client_context', chatkit_django.models.fields.ExactJSONField(blank=True, null=True)),
                ('client_tools', chatkit_django.models.fields.ExactJSONField(blank=True, null=True)),
                ('traceparent', models.CharField(blank=True, editable=False, max_length=55)),
                ('position', models.BigIntegerField(blank=True, null=True)),
                ('first_event_id', models.BigIntegerField(default=0)),
                ('last_event_id', models.BigIntegerField(blank=True, null=True)),
                ('request_tokens', models.IntegerField(blank=True, null=True)),
                ('work_items', chatkit_django.models.fields.ExactJSONField(blank=True, default=list)),
                ('pending_steers', models.IntegerField(default=0)),
                ('sources', models.IntegerField(default=0)),
                ('steps', models.IntegerField(default=0)),
                ('elapsed_ms', models.BigIntegerField(default=0)),
                ('crashes', models.IntegerField(default=0)),
                ('error_code', models.CharField(blank=True, max_length=64)),
                ('interrupt_reason', models.CharField(blank=True, max_length=32)),
                ('input_tokens', models.BigIntegerField(default=0)),
                ('output_tokens', models.BigIntegerField(default=0)),
                ('cached_tokens', models.BigIntegerField(default=0)),
                ('usage_estimated', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('started_at', models.DateTimeField(blank=True, null=True)),
                ('first_token_at', models.DateTimeField(blank=True, null=True)),
                ('finished_at', models.DateTimeField(blank=True, null=True)),
                ('open_message', models.ForeignKey(blank=True, db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='chatkit_django.message')),
                ('user', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='chatkit_runs', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.AddField(
            model_name='message',
            name='run',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='messages', to='chatkit_django.run'),
        ),
        migrations.CreateModel(
            name='Session',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('uid', models.CharField(max_length=128, verbose_name='public id')),
                ('scope', models.CharField(max_length=255)),
                ('agent', models.CharField(max_length=128)),
                ('title', models.CharField(blank=True, max_length=500)),
                ('title_source', models.CharField(blank=True, choices=[('excerpt', 'Excerpt'), ('model', 'Model'), ('user', 'User')], max_length=8)),
                ('search_title', models.TextField(blank=True, editable=False)),
                ('metadata', chatkit_django.models.fields.ExactJSONField(blank=True, null=True)),
                ('pinned', models.BooleanField(default=False)),
                ('archived', models.BooleanField(default=False)),
                ('unread', models.CharField(blank=True, max_length=9)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('updated_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('last_event_id', models.BigIntegerField(default=0)),
                ('log_floor', models.BigIntegerField(default=0)),
                ('revision', models.BigIntegerField(default=0)),
                ('queue_length', models.IntegerField(default=0)),
                ('epoch', models.BigIntegerField(default=0)),
                ('writes', models.BigIntegerField(default=0)),
                ('ready_since', models.BigIntegerField(blank=True, null=True)),
                ('lease_until', models.BigIntegerField(blank=True, null=True)),
                ('due', models.BigIntegerField(blank=True, null=True)),
                ('active_run', models.ForeignKey(blank=True, db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='chatkit_django.run')),
                ('user', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='chatkit_sessions', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.AddField(
            model_name='run',
            name='session',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='chatkit_django.session'),
        ),
        migrations.AddField(
            model_name='message',
            name='session',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='messages', to='chatkit_django.session'),
        ),
        migrations.CreateModel(
            name='Attachment',
            fields=[
                ('id', models.UUIDField(default=chatkit_django.protocol.values.new_key, primary_key=True, serialize=False)),
                ('scope', models.CharField(max_length=255)),
                ('path', models.CharField(max_length=255)),
                ('image_path', models.CharField(blank=True, max_length=255)),
                ('name', models.CharField(max_length=255)),
                ('media_type', models.CharField(max_length=128)),
                ('size', models.BigIntegerField()),
                ('text', models.TextField(blank=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('user', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='chatkit_attachments', to=settings.AUTH_USER_MODEL)),
                ('sessions', models.ManyToManyField(blank=True, related_name='attachments', to='chatkit_django.session')),
            ],
        ),
        migrations.CreateModel(
            name='Steer',
            fields=[
                ('id', models.UUIDField(default=chatkit_django.protocol.values.new_key, primary_key=True, serialize=False)),
                ('number', models.IntegerField()),
                ('message_uid', models.CharField(max_length=128)),
                ('input', chatkit_django.models.fields.ExactJSONField()),
                ('taken', models.BooleanField(default=False)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='steers', to='chatkit_django.run')),
            ],
        ),
        migrations.CreateModel(
            name='Usage',
            fields=[
                ('id', models.UUIDField(default=chatkit_django.protocol.values.new_key, primary_key=True, serialize=False)),
                ('account', models.CharField(max_length=255)),
                ('agent', models.CharField(max_length=128)),
                ('input_tokens', models.BigIntegerField()),
                ('output_tokens', models.BigIntegerField()),
                ('estimated', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'verbose_name_plural': 'usage',
                'indexes': [models.Index(fields=['account', 'created_at'], name='chatkit_usage_account')],
            },
        ),
        migrations.CreateModel(
            name='Overview',
            fields=[
            ],
            options={
                'verbose_name_plural': 'overview',
                'proxy': True,
                'default_permissions': ('view',),
                'indexes': [],
                'constraints': [],
            },
            bases=('chatkit_django.usage',),
        ),
        migrations.CreateModel(
            name='Feedback',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('rating', models.CharField(choices=[('up', 'Up'), ('down', 'Down')], max_length=4)),
                ('comment', models.TextField(blank=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('user', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='chatkit_feedback', to=settings.AUTH_USER_MODEL)),
                ('message', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='feedback', to='chatkit_django.message')),
            ],
            options={
                'verbose_name_plural': 'feedback',
                'constraints': [models.UniqueConstraint(fields=('message', 'user'), name='chatkit_feedback_once')],
            },
        ),
        migrations.CreateModel(
            name='Part',
            fields=[
                ('id', models.UUIDField(default=chatkit_django.protocol.values.new_key, primary_key=True, serialize=False)),
                ('uid', models.CharField(max_length=128, verbose_name='public id')),
                ('position', models.IntegerField(default=0)),
                ('type', models.CharField(choices=[('text', 'Text'), ('reasoning', 'Reasoning'), ('tool-call', 'Tool Call'), ('media', 'Media'), ('data', 'Data')], max_length=9)),
                ('size', models.BigIntegerField(default=0)),
                ('text', models.TextField(blank=True)),
                ('search_text', models.TextField(blank=True, editable=False)),
                ('open_after', models.BigIntegerField(blank=True, null=True)),
                ('kind', models.CharField(blank=True, max_length=128)),
                ('data', chatkit_django.models.fields.ExactJSONField(blank=True, null=True)),
                ('tool_name', models.CharField(blank=True, max_length=128)),
                ('provider_call_id', models.TextField(blank=True)),
                ('state', models.CharField(blank=True, choices=[('streaming', 'streaming'), ('pending', 'pending'), ('awaiting-approval', 'awaiting-approval'), ('awaiting-result', 'awaiting-result'), ('running', 'running'), ('ok', 'ok'), ('error', 'error'), ('denied', 'denied'), ('cancelled', 'cancelled')], max_length=17)),
                ('show', models.CharField(blank=True, max_length=4)),
                ('runs_on_client', models.BooleanField(default=False)),
                ('args', chatkit_django.models.fields.ExactJSONField(blank=True, null=True)),
                ('result', chatkit_django.models.fields.ExactJSONField(blank=True, null=True)),
                ('error', models.TextField(blank=True)),
                ('approved', models.BooleanField(blank=True, null=True)),
                ('reason', models.TextField(blank=True)),
                ('answered_at', models.DateTimeField(blank=True, null=True)),
                ('started_at', models.DateTimeField(blank=True, null=True)),
                ('finished_at', models.DateTimeField(blank=True, null=True)),
                ('answered_by', models.ForeignKey(blank=True, db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('message', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='parts', to='chatkit_django.message')),
            ],
            options={
                'indexes': [models.Index(fields=['message', 'position'], name='chatkit_part_position'), models.Index(condition=models.Q(('answered_by__isnull', False)), fields=['answered_by'], name='chatkit_part_answerer')],
            },
        ),
        migrations.AddIndex(
            model_name='session',
            index=models.Index(fields=['scope', 'archived', '-pinned', '-updated_at', '-id'], name='chatkit_session_list'),
        ),
        migrations.AddIndex(
            model_name='session',
            index=models.Index(condition=models.Q(('due__isnull', False)), fields=['due'], name='chatkit_session_due'),
        ),
        migrations.AddConstraint(
            model_name='session',
            constraint=models.UniqueConstraint(fields=('scope', 'uid'), name='chatkit_session_uid'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['session', 'position'], name='chatkit_run_position'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('finished_at', None)), fields=['account'], name='chatkit_run_unfinished'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('error_code', ''), _negated=True), fields=['error_code', 'id'], name='chatkit_run_failed'),
        ),
        migrations.AddConstraint(
            model_name='run',
            constraint=models.UniqueConstraint(condition=models.Q(('superseded', False)), fields=('session', 'uid'), name='chatkit_run_uid'),
        ),
        migrations.AddIndex(
            model_name='message',
            index=models.Index(fields=['session', 'superseded', 'position'], name='chatkit_message_position'),
        ),
        migrations.AddConstraint(
            model_name='message',
            constraint=models.UniqueConstraint(condition=models.Q(('superseded', False)), fields=('session', 'uid'), name='chatkit_message_uid'),
        ),
    ]
